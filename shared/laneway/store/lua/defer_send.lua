-- A request did not get through: takes the mark off, shares the platform's cooldown, and may park the outbox.
-- a: {conversation, token, parcel, session, outcome, trace, cooldown?: [bucket, ms], parkMs?, duplicate?: channel}
-- ARGV[2]: the progress. Returns ok or lost.
-- include sending pacing
if not holds('delivery', a.conversation, a.token) then return 'lost' end
if a.cooldown then cool_down(a.cooldown[1], a.cooldown[2]) end
local head = current()
if call('HGET', K.marks, a.conversation) ~= ARGV[2] then
  if head then call('HSET', K.marks, a.conversation, ARGV[2]) end
  if a.duplicate then count('possible_duplicates:' .. a.duplicate) end
  trace('send', a.session, a.outcome, a.trace)
end
if a.parkMs then
  call('SADD', K.parked, a.conversation)
  release_job('delivery', a.conversation, instant + (head and a.parkMs or 0))
end
return 'ok'
