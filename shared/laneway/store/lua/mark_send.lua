-- The mark before each request: whoever finds it later knows that the request's outcome is unknown.
-- It is set only if cooldowns and rates let the request go now.
-- a: {conversation, token, parcel, pace, stood, yields}. ARGV[2]: the progress, with the mark.
-- Returns {ms to wait (0: go), stood}, purged or lost.
-- include sending pacing
if not holds('delivery', a.conversation, a.token) then return 'lost' end
if not current() then return 'purged' end
local wait, stood = take_turn(a.pace, a.stood, a.yields)
if wait == 0 then call('HSET', K.marks, a.conversation, ARGV[2]) end
return {wait, stood}
