-- Keeps a group message that starts no run, as context for the next one.
-- a: {arrival, limit, follows, album?}. ARGV[2]: the envelope.
-- Returns history, duplicate, or follows (the bot is in this thread, or the album's caption named it: admit it instead).
-- include arrivals
local KEEP_MS = 7 * 86400000
if is_duplicate(true) then return arrived('duplicate') end
if a.follows and call('EXISTS', K.session .. arrival.session) == 1 then return 'follows' end
if a.album then
  for _, item in ipairs(call('HVALS', K.buffer .. arrival.session)) do
    if header(item).album == a.album then return 'follows' end
  end
end
mark_seen(true)
if a.limit > 0 then
  local key = K.pending .. arrival.session
  call('RPUSH', key, ARGV[2])
  call('LTRIM', key, -a.limit, -1)
  call('PEXPIRE', key, KEEP_MS)
end
return arrived('history')
