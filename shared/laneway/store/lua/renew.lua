-- Renews all of a worker's leases, and tells it what pub/sub may have failed to.
-- a: {leases: {queue: [job, token, ...]}, worker, report}. Returns {tokens that were lost, tokens that must abort}.
-- include pulse
allow_when_full()
pulse()
local lost = {}
for queue, flat in pairs(a.leases) do
  for first = 1, #flat, 1000 do
    local jobs, scores = {}, {}
    for i = first, math.min(first + 999, #flat), 2 do jobs[#jobs + 1] = flat[i] end
    for i, owner in ipairs(call('HMGET', K.leases, unpack(jobs))) do
      local token = flat[first + 2 * i - 1]
      if owner == token then
        scores[#scores + 1] = now + C.lease_ms
        scores[#scores + 1] = jobs[i]
      else
        lost[#lost + 1] = token
      end
    end
    if #scores > 0 then call('ZADD', K.queue .. queue, 'XX', unpack(scores)) end
  end
end
if a.report then
  a.report.seenAt = now
  call('HSET', K.workers, a.worker, cjson.encode(a.report))
end
return {lost, call('HVALS', K.aborted)}
