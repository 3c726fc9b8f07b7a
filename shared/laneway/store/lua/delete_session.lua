-- a: {session}. Returns 1 if it existed. Group history may wait under the key of a session that does not.
-- include erase
allow_when_full()
local s = session(a.session)
local existed = s.id and 1 or 0
erase_session(s)
return existed
