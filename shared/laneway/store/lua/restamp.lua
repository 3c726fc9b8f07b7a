-- A paced request has ended. A platform counts a request when it arrives, which may be well after it was charged,
-- so it now counts from the latest time at which it can have arrived. a: {conversation, pace, agoMs}
-- It needs no fence, since the request was made whoever has the lease. But a bucket that was deleted stays so.
-- include pacing
for _, rate in ipairs(a.pace.rates) do
  local key = K.rate .. rate[1]
  if call('EXISTS', key) == 1 then
    stamp_request(key, instant - a.agoMs)
    call('ZREM', key, a.conversation .. a.pace.tag)
    call('PEXPIRE', key, rate[3] + BUCKET_KEPT_MS)
  end
end
