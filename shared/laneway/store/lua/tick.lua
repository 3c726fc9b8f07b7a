-- Enqueues one tick of a cron job. Every worker tries; the first one wins.
-- a: {fn, tick, guardMs}
-- include jobs
allow_when_full()
if call('SET', K.tick .. a.fn .. ':' .. a.tick, 1, 'NX', 'PX', a.guardMs) then
  schedule(a.fn, a.tick, math.min(tonumber(a.tick), now + 2000))
end
