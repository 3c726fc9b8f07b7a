-- Starts a session's turn, or resumes the one that was interrupted. Its input stays in `taken` until it is committed.
-- a: {session, token}. Returns lost, newer (leave it to a newer worker), empty (the job is removed), or
-- {the session and what else the turn needs as JSON, items, history, journal, group context, state}.
-- include inbox history
local HISTORY_BYTES, PAGE = 4000000, 50
if not holds('turn', a.session, a.token) then return 'lost' end
local s = session(a.session)
local inbox, taken = K.inbox .. s.key, K.taken .. s.key
if tonumber(s.v or 0) > C.format then return 'newer' end

local items, journal = {}, {}
if s.phase == 'running' then
  items, journal = call('LRANGE', taken, 0, -1), call('HGETALL', K.journal .. s.key)
  for _, item in ipairs(items) do
    if header(item).v > C.format then return 'newer' end
  end
  -- An agent that stored no message starts over and has no cause to read `resumed`, so what steered it is input now.
  local stored = false
  for i = 2, #journal, 2 do stored = stored or string.find(journal[i], '^{"messages":%[{') end
  if not stored then s.turnItems = #items end
  if s.token and s.token ~= a.token then
    add(s, 'interrupted', 1)
    trace('takeover', s.key, 'interrupted', cjson.encode({run = s.turn, ids = ids_of(table.concat(items, '\n'))}))
  end
else
  local item = call('LINDEX', inbox, 0)
  if not item then
    end_turn(s)
    return 'empty'
  end
  local first, overflowed = header(item), tonumber(s.overflowed or 0)
  if first.v > C.format then return 'newer' end

  -- Overflow goes together. Else only one sender's messages merge, and never across reply targets or resets.
  local sender
  local function merges(head)
    if head.v > C.format or head.kind ~= 'message' or first.kind ~= 'message' then return false end
    if head.to ~= first.to or head.sid ~= first.sid then return false end
    if #items < overflowed then return true end
    return first.mode ~= 'followup' and head.mode ~= 'followup' and head.from == (sender or head.from)
  end
  local head = first
  repeat
    if #items >= overflowed then sender = head.from end
    items[#items + 1] = call('LMOVE', inbox, taken, 'LEFT', 'RIGHT')
    item = call('LINDEX', inbox, 0)
    head = item and header(item)
  until not (head and merges(head))

  if overflowed > 0 then
    if first.kind == 'message' then s.turnOverflowed = math.min(overflowed, #items) end
    add(s, 'overflowed', -#items)
    if not s.overflowed then s.turnLost, s.overflowLost, s.overflowBytes = s.overflowLost, nil, nil end
  end
  s.phase, s.turn, s.turnSession, s.turnItems = 'running', first.id, first.sid, #items
  if s.kind ~= 'direct' and first.kind == 'message' then
    take_history(s.key, header(items[#items]), head or s.debounced)
  end
end
s.token = a.token

local history, bytes = {}, 0
while #history < C.history_messages and bytes < HISTORY_BYTES do
  local page = call('LRANGE', K.transcript .. s.turnSession, -#history - PAGE, -#history - 1)
  for i = #page, math.max(1, #page + #history - C.history_messages + 1), -1 do
    history[#history + 1], bytes = page[i], bytes + #page[i]
  end
  if #page < PAGE then break end
end

local watchers = call('PUBSUB', 'NUMSUB', K.events, K.events .. ':' .. s.key)
local start = {session = s, now = now, watched = watchers[2] + watchers[4] > 0}
if s.laneWasFull then start.laneDepth = call('ZCARD', K.waiting .. s.lane) end
return {
  cjson.encode(start),
  items,
  history, -- newest first
  journal,
  s.kind ~= 'direct' and call('LRANGE', K.context .. s.key, 0, -1) or {},
  call('GET', K.state .. s.turnSession) or '',
}
