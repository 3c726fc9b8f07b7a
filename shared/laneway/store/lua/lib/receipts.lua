-- Receipts tell an API caller what became of a message or a send.
local function write_receipt(id, fields)
  for field, value in pairs(fields) do call('HSET', K.receipt .. id, field, value) end
end

local function open_receipt(id, run, session_key)
  call('DEL', K.receipt .. id)
  write_receipt(id, {run = run, session = session_key, status = 'accepted', acceptedAt = now})
  call('PEXPIRE', K.receipt .. id, C.receipt_ms)
end

-- The first result stands.
local function close_receipt(id, fields)
  if call('HGET', K.receipt .. id, 'status') == 'accepted' then
    fields.endedAt = now
    write_receipt(id, fields)
    call('PUBLISH', K.receipts, id)
  end
end
