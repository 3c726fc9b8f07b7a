-- The checkpoint after a parcel: it was delivered, or it is a dead letter. Either way the conversation moves on.
-- a: {conversation, token, parcel, channel, trace, messageId, dead?: why, cooldown?: [bucket, ms], wasParked}
-- Returns {next parcel, progress}, done or lost.
-- include sending pacing
if not holds('delivery', a.conversation, a.token) then return 'lost' end
if a.cooldown then cool_down(a.cooldown[1], a.cooldown[2]) end
local head, parcel = current()
if head then
  call('LPOP', outbox)
  call('HDEL', K.marks, a.conversation)
  if a.wasParked then call('SREM', K.parked, a.conversation) end
  trace('send', head.session, a.dead and 'dead' or 'delivered', a.trace)
  if a.dead then bury('send', a.channel, a.conversation, head.session, a.dead, parcel) end
  if head.receipt and (a.dead or head.last) then
    close_receipt(head.receipt, a.dead and {status = 'failed', error = a.dead} or {status = 'delivered', messageId = a.messageId})
  end
  if head.holds then release_session(session(head.session)) end
end
return next_parcel()
