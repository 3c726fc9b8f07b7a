-- Keeps a group message that starts no run, as context for the next one.
-- a: {arrival, limit, follows, buffer}. ARGV[2]: the envelope.
-- Returns history, duplicate, or follows (admit it instead: the bot is in this thread, or it continues an album, a split
-- text or a burst that named the bot and still waits in its sender's debounce buffer).
-- include arrivals history
if is_duplicate(true) then return arrived('duplicate') end
if a.follows and call('EXISTS', K.session .. arrival.session) == 1 then return 'follows' end
if call('HEXISTS', K.buffer .. arrival.session, a.buffer) == 1 then return 'follows' end
mark_seen(true)
if a.limit > 0 then
  call('RPUSH', K.pending .. arrival.session, ARGV[2])
  bound_history(arrival.session, a.limit)
end
return arrived('history')
