-- Asks leave for typing or a preview. These give way to replies, and are skipped rather than queued.
-- a: {session, token, conversation, pace, preview}. Both are charged. A preview waits for the outbox to empty.
-- Returns 1 (go), 0 (skip) or lost.
-- include jobs pacing
if not holds('turn', a.session, a.token) then return 'lost' end
if call('HEXISTS', K.session .. a.session, 'abort') == 1 then return 0 end
if not is_free(a.pace, 0.5) then return 0 end
if a.preview and call('EXISTS', K.outbox .. a.conversation) == 1 then return 0 end
charge(a.pace)
return 1
