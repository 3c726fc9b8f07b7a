-- Answers a message without a run. A command's effect is applied here, as it arrives, so that it holds for the very
-- next message and never for a later one, and the answer waits for no lane.
-- a: {arrival, address?, outcome, conversation, stop, reset, patch, receipt?, text?}. ARGV[2..]: the answer's parcels.
-- Returns a.outcome, duplicate, too_fast or rate_limited.
-- include arrivals inbox
if is_duplicate() then return arrived('duplicate') end
mark_seen()
local refusal = not a.stop and over_rate()
if refusal then return arrived(refusal) end

if a.address then
  local s = open_session(a.address)
  if a.stop then stop_session(s) end
  if a.reset then reset_session(s, a.address.seed .. 'r') end
  patch_session(s, a.patch)
end
post_parcels(a.conversation, 2, #ARGV)
if a.receipt then
  open_receipt(a.id, a.receipt, arrival.session)
  close_receipt(a.id, {status = 'ok', text = a.text})
end
return arrived(a.outcome)
