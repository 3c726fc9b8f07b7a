-- A session as operators see it: {key, its hash, items that wait, the length of its transcript, its earlier ids}.
local function session_row(key)
  local id = call('HGET', K.session .. key, 'id') or ''
  local waiting = call('LLEN', K.inbox .. key) + call('HLEN', K.buffer .. key)
  return {key, call('HGETALL', K.session .. key), waiting, call('LLEN', K.transcript .. id), call('LRANGE', K.past .. key, 0, -1)}
end
