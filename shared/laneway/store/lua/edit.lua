-- An edit replaces its message wherever that still waits, and never starts a run.
-- a: {arrival, id}. ARGV[2]: the new envelope. Returns edited, edit_ignored or duplicate.
-- include arrivals
if is_duplicate() then return arrived('duplicate') end
mark_seen()

local function replaced(lines)
  local first = string.find(lines, '\n{"id":"' .. a.id .. '"', 1, true)
  if not first then return nil end
  return string.sub(lines, 1, first) .. ARGV[2] .. string.sub(lines, string.find(lines, '\n', first + 1, true) or #lines + 1)
end

local buffer = call('HGETALL', K.buffer .. arrival.session)
for i = 1, #buffer, 2 do
  local item = replaced(buffer[i + 1])
  if item then
    call('HSET', K.buffer .. arrival.session, buffer[i], item)
    return arrived('edited')
  end
end
for key, lead in pairs({[K.inbox .. arrival.session] = '', [K.pending .. arrival.session] = '\n'}) do
  for i, record in ipairs(call('LRANGE', key, 0, -1)) do
    local item = replaced(lead .. record)
    if item then
      call('LSET', key, i - 1, string.sub(item, #lead + 1))
      return arrived('edited')
    end
  end
end
return arrived('edit_ignored')
