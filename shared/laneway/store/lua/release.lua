-- Gives a job back to be run after `waitMs`, or with `done` removes it.
-- a: {fn, subject, token, waitMs, done, handOver}. A turn that is handed over does not count as interrupted.
-- Returns ok or lost.
-- include jobs
if not holds(a.fn, a.subject, a.token) then return 'lost' end
if a.done then
  remove_job(a.fn, a.subject)
else
  if a.fn == 'turn' and a.handOver and call('HGET', K.session .. a.subject, 'token') == a.token then
    call('HDEL', K.session .. a.subject, 'token')
  end
  release_job(a.fn, a.subject, instant + a.waitMs)
end
return 'ok'
