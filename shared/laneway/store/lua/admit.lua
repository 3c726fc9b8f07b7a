-- Acknowledged means stored: dedupes a message and puts it in its session's buffer or inbox, in one step.
-- a: {arrival, address, head, holdMs, album?, receipt?}. ARGV[2]: the envelope. ARGV[3]: it as a transcript entry.
-- Returns queued, debounced, dropped, duplicate, too_fast, rate_limited, recorded, or paused (call again with ARGV[3]).
-- include arrivals debounce history

-- Takes the wanted envelopes out of the group's pending history.
local function take_pending(wanted)
  local key, found = K.pending .. arrival.session, {}
  for _, envelope in ipairs(call('LRANGE', key, 0, -1)) do
    if wanted(cjson.decode(envelope)) then
      call('LREM', key, 1, envelope)
      found[#found + 1] = envelope
    end
  end
  return found
end

local duplicate, was_history = is_duplicate()
if duplicate then return arrived('duplicate') end
if session(arrival.session).paused and not ARGV[3] then return 'paused' end
mark_seen()
local refusal = over_rate()
if refusal then return arrived(refusal) end

local s = open_session(a.address)
if a.receipt then open_receipt(a.head.id, a.receipt, s.key) end
if was_history then take_pending(function(envelope) return envelope.id == a.head.id end) end
if s.paused then
  append_transcript(s, s.id, 3, 3)
  close_receipt(a.head.id, {status = 'paused'})
  return arrived('recorded')
end

local envelopes = ARGV[2]
if a.album and s.kind ~= 'direct' then -- pieces that overtook the one whose caption names the bot
  local pieces = take_pending(function(envelope) return envelope.message.album == a.album end)
  pieces[#pieces + 1] = envelopes
  envelopes = table.concat(pieces, '\n')
end
if a.head.historyLimit then a.head.after = id_of(call('LINDEX', K.pending .. s.key, -1)) end
return arrived(debounce(s, stamp(s, a.head), envelopes, a.holdMs, a.album or nil))
