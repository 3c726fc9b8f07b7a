-- Reads the state of the fleet at one instant. Its cost grows with lanes, workers and accounts alone.
-- a: {queues, bridges: [account]}. Returns {now, lanes, queues, bridges, worker reports, totals, parked, dead, sessions}.
local function oldest_wait(key)
  local since = call('ZRANGE', key, 0, 0, 'WITHSCORES')[2]
  return since and math.max(0, math.floor(instant - since)) or 0
end

local sizes = {}
for _, lane in ipairs(call('HKEYS', K.lanes)) do sizes[lane] = 1 end -- one that another config named
for lane, size in pairs(C.lanes) do sizes[lane] = size end

local lanes, queues, bridges = {}, {}, {}
for lane, size in pairs(sizes) do
  local running = tonumber(call('HGET', K.lanes, lane) or 0)
  lanes[#lanes + 1] = {lane, size, running, call('ZCARD', K.waiting .. lane), oldest_wait(K.waiting .. lane)}
end
for i, queue in ipairs(a.queues) do
  queues[i] = {call('ZCOUNT', K.queue .. queue, '-inf', now + 1), oldest_wait(K.queue .. queue)}
end
for i, account in ipairs(a.bridges) do
  bridges[i] = {call('HGET', K.bridge .. account, 'state') or 'down', call('HGET', K.bridge .. account, 'owner') or ''}
end
return {
  now, lanes, queues, bridges, call('HGETALL', K.workers), call('HGETALL', K.totals),
  call('SCARD', K.parked), call('XLEN', K.dead), call('ZCARD', K.sessions),
}
