-- Outboxes. A parcel's header is {v, id, session, run?, holds?, receipt?, last?}.
-- A parcel that `holds` belongs to a reply: its session starts no turn until the parcel is gone.
-- include sessions receipts
local function push_parcels(conversation, first, last)
  for i = first, last do call('RPUSH', K.outbox .. conversation, ARGV[i]) end
end

local function hold_session(s, conversation, parcels)
  if parcels > 0 then
    add(s, 'unsent', parcels)
    s.outbox = conversation
  end
end

local function release_session(s)
  add(s, 'unsent', -1)
  if s.unsent then return end
  s.outbox = nil
  if s.phase == 'delivering' then
    s.phase = nil
    advance(s)
  end
end

local function close_outbox(conversation)
  remove_job('delivery', conversation)
  call('HDEL', K.marks, conversation)
  call('SREM', K.parked, conversation)
end

-- Removes the unsent parcels for which `unwanted(header, parcel)` is true.
local function purge_outbox(conversation, unwanted)
  local key, purged = K.outbox .. conversation, {}
  for i, parcel in ipairs(call('LRANGE', key, 0, -1)) do
    local head = header(parcel)
    if unwanted(head, parcel) then
      if i == 1 then call('HDEL', K.marks, conversation) end
      call('LSET', key, i - 1, '')
      purged[#purged + 1] = head
    end
  end
  call('LREM', key, 0, '')
  if call('EXISTS', key) == 0 and not is_leased('delivery', conversation) then close_outbox(conversation) end
  for _, head in ipairs(purged) do
    trace('send', head.session, 'purged', cjson.encode({run = head.run, parcel = head.id}))
    if head.receipt then close_receipt(head.receipt, {status = 'aborted'}) end
    if head.holds then release_session(session(head.session)) end
  end
end

-- Pushes parcels that belong to no turn, unless the outbox is full.
local function post_parcels(conversation, first, last)
  if last < first then return true end
  if call('LLEN', K.outbox .. conversation) >= C.outbox_parts then return false end
  push_parcels(conversation, first, last)
  schedule('delivery', conversation, instant)
  return true
end

-- kind: send (payload: the parcel), turn (payload: its items, as a JSON list) or receipt (no payload).
local function bury(kind, channel, conversation, session_key, detail, payload)
  call('XADD', K.dead, 'MAXLEN', C.dead_letters, '*', 'kind', kind, 'conversation', conversation,
    'session', session_key, 'detail', detail, 'payload', payload)
  count('dead_letters:' .. channel)
end
