-- Tells which sessions may hold something of a person, so that only those are read. It stops when it has read enough.
-- a: {sessions, needles}. Returns, for each session that it got to, {1 if it may, its parent, the run that started it}.
-- include search
local LONGEST, BYTES = 100, 250000
local bytes = 0

local function among(texts)
  for _, text in ipairs(texts) do
    bytes = bytes + #text + 200
    if has_any(text, a.needles) then return true end
  end
end

local function in_list(key)
  local length = call('LLEN', key)
  return length > LONGEST or (length > 0 and among(call('LRANGE', key, 0, -1)))
end

local reply = {}
for i, key in ipairs(a.sessions) do
  local kind, id, chat, parent, run = unpack(call('HMGET', K.session .. key, 'kind', 'id', 'chat', 'parent', 'parentRun'))
  local may = kind ~= 'direct' or among({key, chat or ''}) or among(call('HVALS', K.buffer .. key))
    or in_list(K.inbox .. key) or in_list(K.taken .. key) or in_list(K.transcript .. id)
  for _, past in ipairs(call('LRANGE', K.past .. key, 0, -1)) do may = may or in_list(K.transcript .. past) end
  reply[i] = {may and 1 or 0, parent or '', run or ''}
  if bytes > BYTES then break end
end
return reply
