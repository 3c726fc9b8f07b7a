-- Stores a page of an exported transcript and overwrites nothing, so that an import can be repeated.
-- A session that exists goes on in its own transcript, and takes the imported ones as its earliest.
-- a: {session, fields, transcripts, transcript, offset}. ARGV[2]: the state. ARGV[3..]: the messages.
-- Returns {added, present, differing, the session's current id}, newer, foreign (another session has a transcript
-- of that id) or gap (the messages before `offset` are missing).
-- include sessions
local s, key = session(a.session), K.transcript .. a.transcript
if tonumber(s.v or 0) > C.format then return 'newer' end
local own, new = {[s.id or ''] = true}, {}
for _, id in ipairs(call('LRANGE', K.past .. s.key, 0, -1)) do own[id] = true end
for _, id in ipairs(a.transcripts) do
  if not own[id] then
    if call('EXISTS', K.transcript .. id, K.state .. id) > 0 then return 'foreign' end
    own[id], new[#new + 1] = true, id
  end
end
if call('LLEN', key) < a.offset then return 'gap' end

if not s.id then
  call('ZADD', K.sessions, a.fields.updatedAt, s.key)
  patch_session(s, a.fields)
  s.v, s.id = C.format, table.remove(new)
end
for i = #new, 1, -1 do call('LPUSH', K.past .. s.key, new[i]) end
if ARGV[2] ~= '' then call('SET', K.state .. a.transcript, ARGV[2], 'NX') end

local stored, present = #ARGV > 2 and call('LRANGE', key, a.offset, a.offset + #ARGV - 3) or {}, 0
for i, message in ipairs(stored) do
  if message == ARGV[i + 2] then present = present + 1 end
end
local added = #ARGV - 2 - #stored
if added > 0 then call('RPUSH', key, unpack(ARGV, 3 + #stored)) end
return {added, present, #stored - present, s.id}
