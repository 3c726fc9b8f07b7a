-- Gives a stranger one pairing code. An account has three pending requests at most, each valid for an hour.
-- a: {arrival, account, sender, request: {code, name, chat, thread}, conversation}. ARGV[2..]: the parcels that hold the code.
-- Returns pairing (a code was sent), pairing_pending or pairing_full.
-- include arrivals outbox
local MAX_PENDING, VALID_MS = 3, 3600000
local key = K.pairing .. a.account
local flat = call('HGETALL', key)
for i = 1, #flat, 2 do
  if cjson.decode(flat[i + 1]).expiresAt <= now then call('HDEL', key, flat[i]) end
end
if call('HEXISTS', key, a.sender) == 1 then return arrived('pairing_pending') end
if call('HLEN', key) >= MAX_PENDING then return arrived('pairing_full') end
a.request.createdAt, a.request.expiresAt = now, now + VALID_MS
call('HSET', key, a.sender, cjson.encode(a.request))
call('PEXPIRE', key, VALID_MS)
post_parcels(a.conversation, 2, #ARGV)
return arrived('pairing')
