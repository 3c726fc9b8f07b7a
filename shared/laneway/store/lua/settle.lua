-- The control job that ends a session's waits: flushes the debounce buffers that are due, and queues its turn.
-- a: {session, token}. Returns ok or lost.
-- include debounce
if not holds('settle', a.session, a.token) then return 'lost' end
remove_job('settle', a.session)
local s, due = session(a.session), {}
local flat = call('HGETALL', K.buffer .. s.key)
for i = 1, #flat, 2 do
  local head = header(flat[i + 1])
  if head.due <= now then due[#due + 1] = {head.at, flat[i], flat[i + 1]} else settle_at(s, head.due) end
end
table.sort(due, function(x, y) return x[1] < y[1] end)
for _, buffer in ipairs(due) do flush_buffer(s, buffer[2], buffer[3]) end
advance(s)
return 'ok'
