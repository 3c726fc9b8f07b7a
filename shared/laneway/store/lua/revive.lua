-- Retries or drops a dead letter. It leaves the stream in the step that queues its work, so it is retried only once.
-- a: {id, retry, kind, session, conversation, trace, run, receipt?}. ARGV[2..]: its parcel, or its turn's items.
-- Returns ok, gone, outbox_full or no_session.
-- include inbox
if #call('XRANGE', K.dead, a.id, a.id) == 0 then return 'gone' end
if a.retry and a.kind == 'send' then
  if not post_parcels(a.conversation, 2, 2) then return 'outbox_full' end
  if a.receipt and call('HGET', K.receipt .. a.receipt, 'status') == 'failed' then
    call('HSET', K.receipt .. a.receipt, 'status', 'accepted')
    call('HDEL', K.receipt .. a.receipt, 'error', 'endedAt')
  end
elseif a.retry then
  local s = session(a.session)
  if not s.id then return 'no_session' end
  for i = 2, #ARGV do -- past the cap and without its mode, so that a retry neither drops nor interrupts anything
    local head = header(ARGV[i])
    head.id, head.sid, head.at, head.mode, head.steered = a.run .. i, s.id, now, 'collect', nil
    call('RPUSH', K.inbox .. s.key, with_header(head, ARGV[i]))
  end
  advance(s)
end
call('XDEL', K.dead, a.id)
trace('dead_letter', a.session, a.retry and 'retried' or 'dropped', a.trace)
return 'ok'
