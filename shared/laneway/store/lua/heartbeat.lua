-- Queues a heartbeat, unless its session is busy or paused. It does not count as activity.
-- a: {address, head}. ARGV[2]: the envelope. Returns queued, busy or duplicate.
-- include inbox
local s = session(a.address.key)
if s.heartbeat == a.head.id then return 'duplicate' end
if s.phase or s.paused or s.debounced or s.quietAt then return 'busy' end
if not s.id then open_session(a.address) end
s.heartbeat = a.head.id
return enqueue_own(s, a.head, ARGV[2])
