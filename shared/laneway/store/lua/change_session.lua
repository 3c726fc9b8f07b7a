-- An operator changes a session's settings or resets it. That is not activity, and it creates no session.
-- a: {session, patch, seed?: resets}. Returns 1, or 0 if there is no such session.
-- include sessions
local s = session(a.session)
if not s.id then return 0 end
allow_when_full()
if a.seed then reset_session(s, a.seed) end
patch_session(s, a.patch)
return 1
