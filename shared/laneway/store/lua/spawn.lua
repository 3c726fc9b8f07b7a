-- Starts a sub-agent for the running turn. Its session's key is the same in every try, so it starts only once.
-- a: {session, token, address, head, most}. ARGV[2]: the task's envelope. Returns ok, too_many, aborted or lost.
-- include inbox
if not holds('turn', a.session, a.token) then return 'lost' end
if session(a.session).abort then return 'aborted' end
if session(a.address.key).id then return 'ok' end
if call('SCARD', K.children .. a.session) >= a.most then return 'too_many' end
local child = open_session(a.address)
child.parent, child.parentRun = a.session, session(a.session).turn
call('SADD', K.children .. a.session, child.key)
enqueue_own(child, a.head, ARGV[2])
return 'ok'
