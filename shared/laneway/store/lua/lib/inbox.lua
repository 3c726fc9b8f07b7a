-- A session's inbox. An item is a header and one or more envelopes (a debounced burst is one item).
-- Header: {v, id, kind, sid, at, to, from, lane, size, mode, cap, drop, quietMs}.
-- The first `s.overflowed` items are those that `summarize` moved past the cap, and any sub-agents' results among them.
-- include outbox
local MAX_OVERFLOWED, SHORT_BYTES = 500, 160

local function ids_of(item)
  local ids = {}
  for id in string.gmatch(item, '\n{"id":"([^"]+)"') do ids[#ids + 1] = id end
  return ids
end

local function drop(s, item, why)
  local ids = ids_of(item)
  count('dropped:' .. why, #ids)
  trace('dropped', s.key, why, cjson.encode({ids = ids}))
  for _, id in ipairs(ids) do close_receipt(id, {status = 'aborted', error = 'dropped: ' .. why}) end
  return #ids
end

-- Cuts each envelope's text. Quotes inside JSON strings are escaped, so no text can pass for these field names.
local function shorten(item)
  return (string.gsub(item, ',"text":(".-"),"timestampMs":', function(quoted)
    local text = cjson.decode(quoted)
    if #text <= SHORT_BYTES then return nil end
    text = string.gsub(string.sub(text, 1, SHORT_BYTES), '[\192-\255][\128-\191]*$', '')
    return ',"text":' .. cjson.encode(text .. '\226\128\166') .. ',"timestampMs":'
  end))
end

local function overflow(s, index, item)
  s.overflowed = index + 1
  add(s, 'overflowBytes', header(item).size)
  local whole, ids = (s.overflowBytes or 0) <= C.overflow_bytes, ids_of(item)
  if not whole then call('LSET', K.inbox .. s.key, index, shorten(item)) end
  count('overflowed', #ids)
  trace('overflowed', s.key, whole and 'whole' or 'shortened', cjson.encode({ids = ids}))
end

-- Makes room for one more item. Returns false if the newcomer is the one to go.
-- Only people's messages count and give way: a sub-agent's result would never come again.
local function apply_cap(s, head)
  local key, past = K.inbox .. s.key, tonumber(s.overflowed or 0)
  if call('LLEN', key) - past < head.cap then return true end
  local items, places = call('LRANGE', key, past, -1), {}
  for i, item in ipairs(items) do
    if header(item).kind == 'message' then places[#places + 1] = i end
  end
  if head.drop == 'new' then return #places < head.cap end
  for n = 1, #places - head.cap + 1 do
    local index, oldest = past + places[n] - 1, items[places[n]]
    if head.drop == 'summarize' and index < MAX_OVERFLOWED then
      overflow(s, index, oldest)
    else
      call('LSET', key, index, '')
      local dropped = drop(s, oldest, head.drop)
      if head.drop == 'summarize' then add(s, 'overflowLost', dropped) end
    end
  end
  call('LREM', key, 0, '')
  return true
end

-- Drops what waits. Results of sub-agents stay, unless `all` is set.
local function clear_inbox(s, why, all)
  local items = call('LRANGE', K.inbox .. s.key, 0, -1)
  call('DEL', K.inbox .. s.key)
  for _, item in ipairs(items) do
    if all or header(item).kind ~= 'announce' then drop(s, item, why) else call('RPUSH', K.inbox .. s.key, item) end
  end
  s.overflowed, s.overflowBytes, s.overflowLost, s.quietAt, s.quietBy, s.quietMs = nil, nil, nil, nil, nil, nil
end

-- Tells the running turn to end, and purges what it has not sent yet.
local function abort_turn(s, why)
  if s.phase == 'running' and not s.abort then
    s.abort = why
    if s.token then -- by token, so that a late signal cannot end the next turn
      call('HSET', K.aborted, s.key, s.token)
      call('PUBLISH', K.signals, 'abort ' .. s.token)
    end
  end
  if s.outbox then purge_outbox(s.outbox, function(head) return head.holds and head.session == s.key end) end
end

-- Gives up a place in a lane's line. A turn job that exists already finds its inbox empty, and ends by itself.
local function leave_line(s)
  if s.phase == 'queued' and call('ZREM', K.waiting .. s.lane, s.key) == 1 then
    s.phase, s.lane, s.queuedAt, s.laneWasFull = nil, nil, nil, nil
    return true
  end
end

-- Returns 'queued' or 'dropped'.
local function enqueue(s, item, head)
  local key = K.inbox .. s.key
  local first = s.lane == 'heartbeat' and call('LINDEX', key, 0)
  if first and header(first).kind == 'heartbeat' and leave_line(s) then -- a reply must not wait for a background lane
    drop(s, call('LPOP', key), 'heartbeat')
  end
  if head.mode == 'interrupt' then
    clear_inbox(s, 'interrupt')
    abort_turn(s, 'interrupt')
  elseif head.kind == 'message' and not apply_cap(s, head) then
    drop(s, item, 'new')
    return 'dropped'
  end
  local behind_a_run = (s.phase == 'running' and not s.abort) or s.quietAt
  if behind_a_run and head.quietMs > 0 and head.mode ~= 'followup' and head.mode ~= 'interrupt' then
    s.quietAt, s.quietMs = now + head.quietMs, head.quietMs
  end
  advance(s, call('RPUSH', key, item) == 1 and head or nil)
  return 'queued'
end

-- Aborts the turn and drops all that waits, here and in the session's sub-agents.
local function stop_session(s)
  if s.debounced then
    for _, item in ipairs(call('HVALS', K.buffer .. s.key)) do drop(s, item, 'stop') end
    call('DEL', K.buffer .. s.key)
    s.debounced = nil
  end
  clear_inbox(s, 'stop', true)
  leave_line(s)
  abort_turn(s, 'stop')
  local children = call('SMEMBERS', K.children .. s.key)
  call('DEL', K.children .. s.key)
  for _, child in ipairs(children) do stop_session(session(child)) end
end

-- Completes a new item's header from its session. A mode given in the message beats the session's.
local function stamp(s, head)
  head.v, head.sid, head.at = C.format, s.id, now
  if head.kind == 'message' then
    local own = head.own or {}
    head.mode, head.drop = own.queueMode or s.queueMode or head.mode, own.queueDrop or s.queueDrop or head.drop
    head.cap = tonumber(own.queueCap or s.queueCap or head.cap)
    head.quietMs = tonumber(own.queueDebounceMs or s.queueDebounceMs or head.quietMs)
    head.own = nil
  end
  return head
end

-- Queues an item that Laneway wrote itself.
local function enqueue_own(s, head, envelope)
  return enqueue(s, cjson.encode(stamp(s, head)) .. '\n' .. envelope, head)
end
