-- Stores a turn's result and only then lets go of its input: transcript, state, usage, the reply's parcels, the
-- lane's slot and the job, in one step. It also leases the outbox, so that the same worker sends the reply at once.
-- a: {session, token, outcome, knowsAbort, messages, holds, conversation, sendToken, pace?, trace, usage, totals,
--     budget?, receipts?, receipt?, pause, dead?, announce?}
-- ARGV[2]: the state, if it changed. ARGV[3]: a sub-agent's result. Then `messages` transcript entries, then parcels.
-- Returns done, send (the outbox is leased), marked (and its first parcel marked), aborted (commit it as such) or lost.
-- include inbox pacing history
local MARKED = '{"sending":true}'
if not holds('turn', a.session, a.token) then
  if not holds('delivery', a.conversation, a.sendToken) then return 'lost' end
  return call('HGET', K.marks, a.conversation) == MARKED and 'marked' or 'send' -- the first reply was lost
end
local s = session(a.session)
if s.abort and not a.knowsAbort then return 'aborted' end

local first_parcel = 4 + a.messages
if a.messages > 0 then append_transcript(s, s.turnSession, 4, first_parcel - 1) end
if ARGV[2] ~= '' then call('SET', K.state .. s.turnSession, ARGV[2]) end
if s.turnSession == s.id then
  for field, n in pairs(a.usage) do s[field] = (s[field] or 0) + n end
end
for field, n in pairs(a.totals) do count(field, n) end
count('turns:' .. s.lane)
if a.budget then
  for field, n in pairs(a.budget.add) do call('HINCRBY', K.budget .. a.budget.day, field, n) end
  call('PEXPIRE', K.budget .. a.budget.day, 2 * 86400000)
end
for _, id in ipairs(a.receipts) do close_receipt(id, a.receipt) end
if a.pause then s.paused = '1' end
if a.dead then
  bury('turn', s.channel, a.conversation, s.key, a.dead, cjson.encode(call('LRANGE', K.taken .. s.key, 0, -1)))
end
trace('turn', s.key, a.outcome, a.trace)

-- Whoever asks again still needs the history. But it may be the cause of a failure, so it outlasts only one.
if s.kind ~= 'direct' and call('EXISTS', K.context .. s.key) == 1 then
  local failed = a.outcome == 'error' or a.outcome == 'timeout' or a.outcome == 'empty'
  s.failedWithHistory = failed and not s.failedWithHistory and 1 or nil
  if s.turnSession == s.id and (s.failedWithHistory or a.outcome == 'aborted' or a.outcome == 'budget') then
    return_history(s.key, header(call('LINDEX', K.taken .. s.key, 0)).historyLimit)
  end
end
call('DEL', K.taken .. s.key, K.journal .. s.key, K.context .. s.key)
end_turn(s)

local reply = 'done'
if #ARGV >= first_parcel then
  push_parcels(a.conversation, first_parcel, #ARGV)
  if a.holds then hold_session(s, a.conversation, #ARGV - first_parcel + 1) end
  if add_job('delivery', a.conversation, now + C.lease_ms) then
    call('HSET', K.leases, job_id('delivery', a.conversation), a.sendToken)
    reply = 'send'
    if a.pace and is_free(a.pace) then
      charge(a.pace)
      call('HSET', K.marks, a.conversation, MARKED)
      reply = 'marked'
    end
  end
end
if s.unsent then s.phase = 'delivering' else advance(s) end

if s.parent and call('SISMEMBER', K.children .. s.parent, s.key) == 1 then
  if not s.phase and call('EXISTS', K.children .. s.key) == 0 then call('SREM', K.children .. s.parent, s.key) end
  if a.announce then enqueue_own(session(s.parent), a.announce, ARGV[3]) end
end
return reply
