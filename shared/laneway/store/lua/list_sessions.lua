-- Reads sessions, the latest active first. One call looks at a bounded number, however few of them match.
-- a: {limit, after?: [score, key], words: [text], agent?, label?, activeMs?}. `words` are spellings of one search.
-- Returns {rows, how many sessions there are, now, the score and the key to go on after, if any are left}.
-- include rows search
local LOOK_AT = 500
local start = 0
if a.after then
  if tonumber(call('ZSCORE', K.sessions, a.after[2]) or -1) == a.after[1] then
    start = call('ZREVRANK', K.sessions, a.after[2]) + 1
  else -- it has moved or gone: those of the same millisecond are repeated rather than skipped
    start = call('ZCOUNT', K.sessions, a.after[1] + 1, '+inf')
  end
end
local total = call('ZCARD', K.sessions)
local stop = a.activeMs and call('ZCOUNT', K.sessions, now - a.activeMs, '+inf') or total
local filtered = a.agent or a.label or #a.words > 0
for i, word in ipairs(a.words) do a.words[i] = string.lower(word) end

local function matches(key)
  local title, label, agent = unpack(call('HMGET', K.session .. key, 'title', 'label', 'agent'))
  if (a.agent and agent ~= a.agent) or (a.label and label ~= a.label) then return false end
  return #a.words == 0 or has_any(string.lower(key .. '\n' .. (title or '') .. '\n' .. (label or '')), a.words)
end

local rows, last = {}, nil
if start < stop then
  for _, key in ipairs(call('ZREVRANGE', K.sessions, start, math.min(start + (filtered and LOOK_AT or a.limit), stop) - 1)) do
    start, last = start + 1, key
    if not filtered or matches(key) then rows[#rows + 1] = session_row(key) end
    if #rows == a.limit then break end
  end
end
if start >= stop then return {rows, total, now} end
return {rows, total, now, tonumber(call('ZSCORE', K.sessions, last)), last}
