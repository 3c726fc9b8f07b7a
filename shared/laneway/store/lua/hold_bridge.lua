-- Takes or renews the lease on an account's bridge; its owner may also save a position, or let go.
-- a: {account, owner, state, take, release}. ARGV[2]: a position. Returns lost, or {the position}.
allow_when_full()
local key = K.bridge .. a.account
local owner = call('HGET', key, 'owner')
if owner ~= a.owner and (owner or not a.take) then return 'lost' end
if a.release then
  call('DEL', key)
else
  call('HSET', key, 'owner', a.owner, 'state', a.state)
  call('PEXPIRE', key, C.lease_ms)
end
if ARGV[2] then call('SET', K.position .. a.account, ARGV[2]) end
return {a.take and call('GET', K.position .. a.account) or ''}
