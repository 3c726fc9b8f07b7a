-- Acknowledged means stored: dedupes a message and puts it in its session's buffer or inbox, in one step.
-- a: {arrival, address, head, holdMs, album?, receipt?}. ARGV[2]: the envelope. ARGV[3]: it as a transcript entry.
-- Returns queued, debounced, dropped, duplicate, too_fast, rate_limited, recorded, or paused (call again with ARGV[3]).
-- include arrivals debounce
local duplicate, was_history = is_duplicate()
if duplicate then return arrived('duplicate') end
if session(arrival.session).paused and not ARGV[3] then return 'paused' end
mark_seen()
local refusal = over_rate()
if refusal then return arrived(refusal) end

local s = open_session(a.address)
if a.receipt then open_receipt(a.head.id, a.receipt, s.key) end
if was_history then
  local start = '{"id":"' .. a.head.id .. '"'
  for _, envelope in ipairs(call('LRANGE', K.pending .. s.key, 0, -1)) do
    if string.sub(envelope, 1, #start) == start then call('LREM', K.pending .. s.key, 1, envelope) end
  end
end
if s.paused then
  append_transcript(s, s.id, 3, 3)
  close_receipt(a.head.id, {status = 'paused'})
  return arrived('recorded')
end
return arrived(debounce(s, stamp(s, a.head), ARGV[2], a.holdMs, a.album or nil))
