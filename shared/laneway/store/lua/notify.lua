-- Sends a message that answers nothing, through the outbox and into the transcript.
-- a: {arrival, address, conversation, id, receipt}. ARGV[2]: the transcript entry. ARGV[3..]: the parcels.
-- Returns notification, duplicate or outbox_full.
-- include arrivals outbox
if is_duplicate() then return 'duplicate' end
if not post_parcels(a.conversation, 3, #ARGV) then return 'outbox_full' end
mark_seen()
local s = open_session(a.address)
append_transcript(s, s.id, 2, 2)
open_receipt(a.id, a.receipt, s.key)
if #ARGV < 3 then close_receipt(a.id, {status = 'delivered'}) end -- webchat has only the transcript
return arrived('notification')
