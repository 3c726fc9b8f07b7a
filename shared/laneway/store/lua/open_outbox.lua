-- a: {conversation, token}. Returns {parcel, progress}, done or lost.
-- include sending
if not holds('delivery', a.conversation, a.token) then return 'lost' end
return next_parcel()
