-- Turns a pending request into an approval, and tells the person. Of two operators who approve it, one wins.
-- a: {account, sender, code, conversation}. ARGV[2..]: the parcels. Returns told, approved or gone.
-- include outbox
local stored = call('HGET', K.pairing .. a.account, a.sender)
local request = stored and cjson.decode(stored)
if not request or request.code ~= a.code or request.expiresAt <= now then return 'gone' end
call('HDEL', K.pairing .. a.account, a.sender)
call('SADD', K.paired .. a.account, a.sender)
return #ARGV > 1 and post_parcels(a.conversation, 2, #ARGV) and 'told' or 'approved'
