-- Claims due jobs by moving their scores to the end of a lease. A job whose lease ran out is due again.
-- a: {token, room: {queue: how many}}. Returns {ms until the next job is due, queue, job, token, body, ...}.
-- include pulse
call('DEL', K.awake) -- also lets this script write when Redis is full
pulse()
local reply, soonest = {0}, 60000
for queue, room in pairs(a.room) do
  local key = K.queue .. queue
  local first = call('ZRANGE', key, 0, room - 1, 'WITHSCORES')
  local leases, scores, claimed = {}, {}, 0
  for i = 1, #first, 2 do
    local job, wait = first[i], first[i + 1] - instant
    if wait > 0 then
      soonest = math.min(soonest, wait)
      break
    end
    local token, n = a.token .. '.' .. #reply, #reply
    reply[n + 1], reply[n + 2], reply[n + 3], reply[n + 4] = queue, job, token, call('GET', K.job .. job) or ''
    leases[i], leases[i + 1], scores[i], scores[i + 1] = job, token, now + C.lease_ms, job
    claimed = claimed + 1
  end
  if claimed > 0 then
    local taken_over = claimed - call('HSET', K.leases, unpack(leases))
    if taken_over > 0 then count('takeovers', taken_over) end
    call('ZADD', key, unpack(scores))
    if claimed == room then soonest = 0 end
  end
end
reply[1] = math.ceil(soonest)
return reply
