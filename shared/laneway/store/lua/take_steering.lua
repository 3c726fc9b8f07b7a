-- Moves messages that came in a steering mode into the running turn. A steer-backlog one also stays, as a follow-up.
-- a: {session, token, known}. Returns lost, or the turn's items after the first `known`.
-- include inbox
if not holds('turn', a.session, a.token) then return 'lost' end
local s = session(a.session)
local inbox, taken = K.inbox .. s.key, K.taken .. s.key
local turn = header(call('LINDEX', taken, -1))
-- A heartbeat's answer may never be sent, so only a turn that answers a person can be steered.
if turn.kind == 'message' and not s.abort and not s.overflowed then
  for i, item in ipairs(call('LRANGE', inbox, 0, -1)) do
    local head = header(item)
    if not head.steered then
      local same = head.v <= C.format and head.to == turn.to and head.from == turn.from and head.sid == turn.sid
      if not same or (head.mode ~= 'steer' and head.mode ~= 'steer-backlog') then break end
      call('RPUSH', taken, item)
      local stays = head.mode == 'steer-backlog'
      head.mode, head.steered = 'followup', true
      call('LSET', inbox, i - 1, stays and with_header(head, item) or '')
    end
  end
  call('LREM', inbox, 0, '')
end
return call('LRANGE', taken, a.known, -1)
