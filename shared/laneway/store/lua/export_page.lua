-- Reads a transcript from `offset` on, up to a bound in number and in size.
-- a: {transcript, offset}. Returns {messages, the transcript's length, its state}.
local MESSAGES, BYTES, STEP = 500, 1000000, 10
local key, messages, bytes = K.transcript .. a.transcript, {}, 0
local length = call('LLEN', key)
while #messages < MESSAGES and bytes < BYTES and a.offset + #messages < length do
  for _, message in ipairs(call('LRANGE', key, a.offset + #messages, a.offset + #messages + STEP - 1)) do
    if bytes < BYTES then messages[#messages + 1], bytes = message, bytes + #message end
  end
end
return {messages, length, a.offset == 0 and call('GET', K.state .. a.transcript) or ''}
