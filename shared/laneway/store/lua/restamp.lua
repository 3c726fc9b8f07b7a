-- A paced request has ended. A platform counts a request when it arrives, which may be well after it was charged,
-- so it now counts from the latest time at which it can have arrived. a: {conversation, rates, agoMs}
for _, rate in ipairs(a.rates) do
  local key = K.rate .. rate[1]
  call('ZADD', key, instant - a.agoMs, a.conversation .. ' ' .. instant)
  call('ZREM', key, a.conversation)
  call('PEXPIRE', key, rate[3])
end
