-- A session's inbox. An item is a header and one or more envelopes (a debounced burst is one item).
-- Header: {v, id, kind, sid, at, to, from, lane, size, mode, cap, drop, quietMs}.
-- The first `s.overflowed` items are those that `summarize` moved past the cap.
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

-- Makes room for one more item. Returns false if the newcomer is the one to go.
local function apply_cap(s, head)
  local key = K.inbox .. s.key
  while call('LLEN', key) - (s.overflowed or 0) >= head.cap do
    if head.drop == 'new' then return false end
    local index = tonumber(s.overflowed or 0)
    local oldest = call('LINDEX', key, index)
    if head.drop == 'old' or index >= MAX_OVERFLOWED then
      call('LSET', key, index, '')
      call('LREM', key, 1, '')
      local dropped = drop(s, oldest, head.drop)
      if head.drop == 'summarize' then add(s, 'overflowLost', dropped) end
    else
      add(s, 'overflowed', 1)
      add(s, 'overflowBytes', header(oldest).size)
      local whole = (s.overflowBytes or 0) <= C.overflow_bytes
      if not whole then call('LSET', key, index, shorten(oldest)) end
      count('overflowed')
      trace('overflowed', s.key, whole and 'whole' or 'shortened', cjson.encode({ids = ids_of(oldest)}))
    end
  end
  return true
end

-- Drops what waits. Results of sub-agents stay, unless `all` is set.
local function clear_inbox(s, why, all)
  local items = call('LRANGE', K.inbox .. s.key, 0, -1)
  call('DEL', K.inbox .. s.key)
  for _, item in ipairs(items) do
    if all or header(item).kind ~= 'announce' then drop(s, item, why) else call('RPUSH', K.inbox .. s.key, item) end
  end
  s.overflowed, s.overflowBytes, s.overflowLost, s.quietAt = nil, nil, nil, nil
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
  if s.lane == 'heartbeat' and leave_line(s) then -- a reply must not wait for a background lane
    local first = call('LPOP', key)
    if first then drop(s, first, 'heartbeat') end
  end
  if head.mode == 'interrupt' then
    clear_inbox(s, 'interrupt')
    abort_turn(s, 'interrupt')
  elseif head.kind == 'message' and not apply_cap(s, head) then
    drop(s, item, 'new')
    return 'dropped'
  end
  if head.quietMs > 0 and head.mode ~= 'followup' and head.mode ~= 'interrupt' and (s.phase == 'running' or s.quietAt) then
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
