-- When no worker at all was heard for a while, it was most likely Redis that was away, and every lease has run out
-- through nobody's fault. Their holders then get time to renew before anyone takes their jobs over.
local function pulse()
  local grace = math.floor(C.lease_ms / 2)
  if now - (call('SET', K.pulse, now, 'GET') or now) <= grace then return end
  for _, job in ipairs(call('HKEYS', K.leases)) do
    for _, queue in ipairs({'turn', 'delivery', 'control'}) do
      call('ZADD', K.queue .. queue, 'XX', 'GT', now + grace, job)
    end
  end
end
