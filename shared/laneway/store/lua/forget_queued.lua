-- Takes a person out of what waits or runs in a session that others share. Envelopes and states are found by their
-- value, since they may have moved on since they were read. A turn that was given one of them starts over without it.
-- a: {session, transcripts, chats: {"channel:chat": true}}. ARGV[2..]: pairs of an old value and the new one, or ''.
-- Returns how many were changed.
-- include inbox history
allow_when_full()
local s, edits, changed = session(a.session), {}, 0
for i = 2, #ARGV, 2 do edits[ARGV[i]] = ARGV[i + 1] end

-- A record has `headers` lines, then its envelopes. Returns '' if none is left.
local function edited(record, headers)
  local kept = {}
  for line in string.gmatch(record, '[^\n]+') do
    if edits[line] then changed = changed + 1 end
    if edits[line] ~= '' then kept[#kept + 1] = edits[line] or line end
  end
  return #kept > headers and table.concat(kept, '\n') or ''
end

-- Returns how many of the list's first `leading` records are gone.
local function edit_list(key, headers, leading)
  local gone = 0
  for i, record in ipairs(call('LRANGE', key, 0, -1)) do
    local new = edited(record, headers)
    if new ~= record then call('LSET', key, i - 1, new) end
    if new == '' and i <= (leading or 0) then gone = gone + 1 end
  end
  call('LREM', key, 0, '')
  return gone
end

local function start_over()
  local was_stopped = s.abort
  abort_turn(s, 'stop')
  if was_stopped then call('DEL', K.taken .. s.key) end
  while call('LMOVE', K.taken .. s.key, K.inbox .. s.key, 'RIGHT', 'LEFT') do end
  return_history(s.key)
  call('DEL', K.journal .. s.key)
  end_turn(s)
  s.overflowed, s.overflowBytes = nil, nil -- the first items are now others than those that overflowed
end

edit_list(K.taken .. s.key, 1)
edit_list(K.context .. s.key, 0)
for _, id in ipairs(a.transcripts) do
  local state = edits[call('GET', K.state .. id) or '']
  if state then
    call('SET', K.state .. id, state)
    changed = changed + 1
  end
end
local in_turn = changed > 0 and s.phase == 'running'

add(s, 'overflowed', -edit_list(K.inbox .. s.key, 1, tonumber(s.overflowed)))
edit_list(K.pending .. s.key, 0)
local buffer = call('HGETALL', K.buffer .. s.key)
for i = 1, #buffer, 2 do
  local item = edited(buffer[i + 1], 1)
  if item == '' then
    call('HDEL', K.buffer .. s.key, buffer[i])
    add(s, 'debounced', -1)
  elseif item ~= buffer[i + 1] then
    call('HSET', K.buffer .. s.key, buffer[i], item)
  end
end

if in_turn then start_over() end
if call('EXISTS', K.inbox .. s.key) == 0 then leave_line(s) end
advance(s)
if s.id and a.chats[s.channel .. ':' .. s.chat] then -- the session was last written to from their chat
  s.channel, s.account, s.chat, s.thread, s.title = 'webchat', 'default', s.key, nil, nil
end
return changed
