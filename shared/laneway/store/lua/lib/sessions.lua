-- A session's hash as a table. Scripts change its fields, and what changed is saved when they return.
--
-- phase: absent (idle) > queued (for a slot or a worker) > running > delivering (its reply is in the outbox) > absent.
-- include lanes
local loaded = {}

local function session(key)
  if not loaded[key] then
    local s, stored, flat = {key = key}, {key = key}, call('HGETALL', K.session .. key)
    for i = 1, #flat, 2 do
      s[flat[i]], stored[flat[i]] = flat[i + 1], flat[i + 1]
    end
    loaded[key] = {s, stored}
  end
  return loaded[key][1]
end

local function save_sessions()
  for key, pair in pairs(loaded) do
    local s, stored, set, unset = pair[1], pair[2], {}, {}
    for field, value in pairs(s) do
      if value ~= stored[field] then
        set[#set + 1] = field
        set[#set + 1] = value
      end
    end
    for field in pairs(stored) do
      if s[field] == nil then unset[#unset + 1] = field end
    end
    if #set > 0 then call('HSET', K.session .. key, unpack(set)) end
    if #unset > 0 then call('HDEL', K.session .. key, unpack(unset)) end
  end
end

local function add(s, field, n)
  local sum = (s[field] or 0) + n
  s[field] = sum > 0 and sum or nil
end

-- Messages that already wait are still answered in the old transcript, whose id they carry.
local function new_transcript(s, seed)
  if s.id and (s.phase or s.debounced or s.quietAt or call('EXISTS', K.transcript .. s.id) == 1) then
    call('RPUSH', K.past .. s.key, s.id)
  end
  s.id = time[1] .. '-' .. seed
  s.input, s.output, s.cacheRead, s.cacheWrite, s.costMicros = nil, nil, nil, nil, nil
end

-- A reset that someone asked for also forgets the group's pending history. One by policy must not: it comes
-- with the very mention that this history leads up to.
local function reset_session(s, seed)
  call('DEL', K.pending .. s.key)
  new_transcript(s, seed)
end

-- The sweep takes only idle sessions, so one that stays active and is reset would keep every transcript.
-- An id starts with the time at which the transcript before it ended.
local function prune_past(s)
  while true do
    local ids = call('LRANGE', K.past .. s.key, 0, 1)
    local ended = ids[1] and tonumber(string.match(ids[2] or s.id, '^(%d+)%-') or '')
    if not ended or (ended + 1) * 1000 > now - C.prune_ms then return end
    call('UNLINK', K.transcript .. ids[1], K.state .. ids[1])
    call('LPOP', K.past .. s.key)
  end
end

-- Creates the session, or resets it if its policy says so, and notes the activity.
-- address: {key, seed, resetBefore?, idleMs?, fields: {agent, channel, account, chat, thread?, kind, title?}}
local function open_session(address)
  local s = session(address.key)
  local last = tonumber(s.updatedAt)
  if not s.id or last < (address.resetBefore or 0) or (not s.phase and now - last > (address.idleMs or now)) then
    new_transcript(s, address.seed)
  end
  if C.prune_ms > 0 and not (s.phase or s.debounced or s.quietAt) then prune_past(s) end
  if not s.v or address.fields.channel ~= 'webchat' then -- an operator who joins in does not move the session
    s.thread = nil
    -- A notification does not know the chat's name, so the name goes only when the session moves.
    if s.channel ~= address.fields.channel or s.chat ~= address.fields.chat then s.title = nil end
    for field, value in pairs(address.fields) do s[field] = value end
  end
  if not s.v then s.v, s.createdAt = C.format, now end
  s.updatedAt = now
  call('ZADD', K.sessions, now, s.key)
  return s
end

-- An empty value removes a setting.
local function patch_session(s, patch)
  for field, value in pairs(patch) do
    s[field] = value ~= '' and value or nil
  end
end

local function append_transcript(s, session_id, first, last)
  for i = first, last, 1000 do
    call('RPUSH', K.transcript .. session_id, unpack(ARGV, i, math.min(i + 999, last)))
  end
  if C.transcript_messages > 0 then call('LTRIM', K.transcript .. session_id, -C.transcript_messages, -1) end
  if tonumber(s.v) < C.format then s.v = C.format end
end

-- The control job `settle` ends a session's debounce and quiet waits.
local function settle_at(s, at)
  if not add_job('settle', s.key, at) and not is_leased('settle', s.key) then
    call('ZADD', queue_of('settle'), 'XX', 'LT', at, job_id('settle', s.key))
  end
  wake()
end

-- Queues the next turn of an idle session, if anything waits. `head` saves reading the first item's header.
local function advance(s, head)
  if s.phase then return end
  if not head then
    local item = call('LINDEX', K.inbox .. s.key, 0)
    head = item and header(item)
  end
  if head and s.quietAt then
    s.quietBy = s.quietBy or now + 5 * s.quietMs -- steady typing must not starve the session
    local due = math.min(s.quietAt, s.quietBy)
    if due > now then return settle_at(s, due) end
  end
  s.quietAt, s.quietBy, s.quietMs = nil, nil, nil
  if head then
    s.phase, s.lane, s.queuedAt = 'queued', head.lane, now
    s.laneWasFull = enter_lane(head.lane, s.key) and 1 or nil
  end
end

-- Gives up the lane's slot, and all that the session remembers of its turn.
local function end_turn(s)
  if s.abort then call('HDEL', K.aborted, s.key) end
  leave_lane(s.lane, s.key)
  s.phase, s.lane, s.queuedAt, s.laneWasFull, s.token, s.interrupted, s.abort = nil, nil, nil, nil, nil, nil, nil
  s.turn, s.turnSession, s.turnItems, s.turnOverflowed, s.turnLost = nil, nil, nil, nil, nil
end
