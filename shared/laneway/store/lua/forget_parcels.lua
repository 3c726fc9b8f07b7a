-- Purges the parcels of some runs, or without `runs` a whole outbox, whose sender then loses its lease.
-- a: {conversation, runs?: {run: true}}. Returns how many.
-- include outbox
allow_when_full()
local before = call('LLEN', K.outbox .. a.conversation)
purge_outbox(a.conversation, function(head) return not a.runs or a.runs[head.run] end)
if not a.runs then close_outbox(a.conversation) end
return before - call('LLEN', K.outbox .. a.conversation)
