-- The platform says that a message which it had accepted did not arrive.
-- a: {arrival, channel, conversation, detail}. Returns failure or duplicate.
-- include arrivals outbox
if is_duplicate() then return 'duplicate' end
mark_seen()
bury('receipt', a.channel, a.conversation, arrival.session, a.detail, '')
trace('send', arrival.session, 'failed', arrival.trace)
return 'failure'
