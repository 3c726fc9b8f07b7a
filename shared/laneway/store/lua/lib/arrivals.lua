-- What all incoming messages go through. a.arrival: {seen, ttlMs, session, trace, sender?}
local arrival = a.arrival

local function arrived(outcome)
  trace('received', arrival.session, outcome, arrival.trace)
  return outcome
end

-- A message that was only kept as group history may come again as a mention, and then starts a run.
local function is_duplicate(as_history)
  local seen = call('GET', K.seen .. arrival.seen)
  return seen and (as_history or seen ~= '0'), seen == '0'
end

local function mark_seen(as_history)
  call('SET', K.seen .. arrival.seen, as_history and 0 or 1, 'PX', arrival.ttlMs)
end

-- Returns 'too_fast' for the first message past the sender's limit in this minute, then 'rate_limited'.
local function over_rate()
  if not arrival.sender then return nil end
  local sent = call('INCR', K.sender .. arrival.sender)
  if sent == 1 then call('PEXPIRE', K.sender .. arrival.sender, 60000) end
  if sent > C.sender_per_minute then return sent == C.sender_per_minute + 1 and 'too_fast' or 'rate_limited' end
end
