-- Upkeep: fills lanes whose size was raised, forgets dead workers, trims traces and prunes idle sessions.
-- a: {traceMs}. Returns 1 if there may be more to prune.
-- include erase
local BATCH = 200
allow_when_full()
promote()
local workers = call('HGETALL', K.workers)
for i = 1, #workers, 2 do
  if cjson.decode(workers[i + 1]).seenAt < now - 60000 then call('HDEL', K.workers, workers[i]) end
end
call('XTRIM', K.traces, 'MINID', math.max(0, now - a.traceMs))
if C.prune_ms == 0 then return 0 end
local idle = call('ZRANGEBYSCORE', K.sessions, '-inf', now - C.prune_ms, 'LIMIT', 0, BATCH)
for _, key in ipairs(idle) do
  local s = session(key)
  if s.phase or s.debounced or s.quietAt then call('ZADD', K.sessions, now, key) else erase_session(s) end
end
return #idle == BATCH and 1 or 0
