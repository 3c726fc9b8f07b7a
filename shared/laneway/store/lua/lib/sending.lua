-- What the steps of a delivery share. a: {conversation, token, parcel (the id of the one being sent), ...}
-- include outbox
local outbox = K.outbox .. a.conversation

-- The first parcel's header, if that is still the one being sent. A purge may have taken it.
local function current()
  local parcel = call('LINDEX', outbox, 0)
  local head = parcel and header(parcel)
  if head and head.id == a.parcel then return head, parcel end
end

-- Returns {parcel, its progress}, or done when the outbox is empty and its job removed.
local function next_parcel()
  local parcel = call('LINDEX', outbox, 0)
  if parcel then return {parcel, call('HGET', K.marks, a.conversation) or '{}'} end
  close_outbox(a.conversation)
  return 'done'
end
