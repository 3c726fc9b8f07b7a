-- Stores a step of a running turn, and the blocks that it may send already. Steps are numbered, so a repeat is harmless.
-- a: {session, token, index, conversation, duplicate?: channel}. ARGV[2]: the step. ARGV[3..]: parcels.
-- Returns ok, aborted or lost.
-- include outbox
if not holds('turn', a.session, a.token) then return 'lost' end
local s = session(a.session)
if s.abort and #ARGV > 2 then return 'aborted' end
if call('HSETNX', K.journal .. s.key, a.index, ARGV[2]) == 0 then return 'ok' end
if a.duplicate then count('possible_duplicates:' .. a.duplicate) end
if #ARGV > 2 then
  push_parcels(a.conversation, 3, #ARGV)
  hold_session(s, a.conversation, #ARGV - 2)
  schedule('delivery', a.conversation, instant)
end
return 'ok'
