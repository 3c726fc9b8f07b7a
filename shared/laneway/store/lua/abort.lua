-- Stops a session as /stop does, or only the message with one of the ids in `only`, wherever it is by now.
-- a: {session, only?: {id: true}}. Returns the runs that were stopped, by their callers' ids.
-- include inbox
local s = session(a.session)
local inbox, buffer = K.inbox .. s.key, K.buffer .. s.key
local runs, listed = {}, {}
allow_when_full()

local function list(id)
  if not listed[id] then runs[#runs + 1] = call('HGET', K.receipt .. id, 'run') or id end
  listed[id] = true
end

local function list_items(items)
  for _, id in ipairs(ids_of(table.concat(items, '\n'))) do list(id) end
end

-- If the item holds the wanted envelope, drops that and returns the rest, which is '' if there is no other.
local function without_wanted(item)
  for _, id in ipairs(ids_of(item)) do
    if a.only[id] then
      local first = string.find(item, '\n{"id":"' .. id .. '"', 1, true)
      local after = string.find(item, '\n', first + 1, true) or #item + 1
      list(id)
      drop(s, string.sub(item, first, after - 1), 'stop')
      local rest = string.sub(item, 1, first - 1) .. string.sub(item, after)
      return string.find(rest, '\n', 1, true) and rest or ''
    end
  end
end

local running = s.phase == 'running' and not s.abort and call('LRANGE', K.taken .. s.key, 0, -1) or {}
local unsent -- the run whose reply is still in the outbox
if s.phase == 'delivering' then
  for _, parcel in ipairs(call('LRANGE', K.outbox .. s.outbox, 0, -1)) do
    local head = header(parcel)
    if head.holds and head.session == s.key then unsent = head.run end
  end
end

if not a.only then
  list_items(running)
  if unsent then list(unsent) end
  list_items(call('LRANGE', inbox, 0, -1))
  list_items(call('HVALS', buffer))
  stop_session(s)
  return runs
end

local held = call('HGETALL', buffer)
for i = 1, #held, 2 do
  local rest = without_wanted(held[i + 1])
  if rest == '' then
    call('HDEL', buffer, held[i])
    add(s, 'debounced', -1)
  elseif rest then
    call('HSET', buffer, held[i], rest)
  end
end
for i, item in ipairs(call('LRANGE', inbox, 0, -1)) do
  local rest = without_wanted(item)
  if rest then call('LSET', inbox, i - 1, rest) end
  if rest == '' and i <= tonumber(s.overflowed or 0) then
    add(s, 'overflowed', -1)
    add(s, 'overflowBytes', -header(item).size)
  end
end
if call('LREM', inbox, 0, '') > 0 and leave_line(s) then advance(s) end

-- Messages that share a turn stop together.
for _, id in ipairs(ids_of(table.concat(running, '\n'))) do
  if a.only[id] then
    list_items(running)
    abort_turn(s, 'stop')
  end
end
if unsent and a.only[unsent] then
  list(unsent)
  abort_turn(s, 'stop')
end
return runs
