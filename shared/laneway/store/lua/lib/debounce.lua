-- Debounce buffers, one for each sender and conversation. Their headers also hold {due, by, album, count}.
-- include inbox
local MAX_BURST = 50

local function flush_buffer(s, field, item)
  call('HDEL', K.buffer .. s.key, field)
  add(s, 'debounced', -1)
  return enqueue(s, item, header(item))
end

-- Holds the envelope for `hold_ms`. One that may not be held takes the buffer along, ahead of itself.
local function debounce(s, head, envelope, hold_ms, album)
  local field = head.to .. ' ' .. head.from
  local item = s.debounced and call('HGET', K.buffer .. s.key, field)
  local held = item and header(item)
  if held and (held.sid ~= head.sid or (held.album and album and held.album ~= album)) then
    flush_buffer(s, field, item)
    held = nil
  end
  if held then
    count('debounce_merges')
    head.id, head.at, head.size, head.count = held.id, held.at, held.size + head.size, held.count + 1
    head.album = album or held.album
    if not album then head.by = held.by end -- an album ends by itself, so the longest wait does not cut it
    item = item .. '\n' .. envelope
  elseif hold_ms == 0 then
    return enqueue(s, cjson.encode(head) .. '\n' .. envelope, head)
  else
    add(s, 'debounced', 1)
    head.album, head.count, item = album, 1, '\n' .. envelope
  end
  head.by = head.by or now + 5 * hold_ms
  head.due = math.min(now + hold_ms, head.by)
  item = with_header(head, item)
  if head.due <= now or head.count >= MAX_BURST then return flush_buffer(s, field, item) end
  call('HSET', K.buffer .. s.key, field, item)
  settle_at(s, head.due)
  return 'debounced'
end
