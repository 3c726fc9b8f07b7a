-- Looks at one page of trace records, newest first. A record matches by its session, or by a needle in its data.
-- a: {newest, oldest, needles, sessions: {key: true}, inKeys: needles for the session's key, fold}.
-- `fold` reads `received` records in lower case.
-- Returns {the id of the last record if there may be more, then id, kind, session, outcome, data of each match}.
-- include search
local PAGE = 500
local needles, sessions, in_keys, fold = a.needles, a.sessions, #a.inKeys > 0 and a.inKeys, a.fold
local page = call('XREVRANGE', K.traces, a.newest, a.oldest, 'COUNT', PAGE)
local reply = {#page == PAGE and page[PAGE][1] or ''}
for i = 1, #page do
  local r = page[i][2]
  local data = fold and r[2] == 'received' and string.lower(r[8]) or r[8]
  if sessions[r[4]] or has_any(data, needles) or (in_keys and has_any(r[4], in_keys)) then
    reply[#reply + 1] = {page[i][1], r[2], r[4], r[6], r[8]}
  end
end
return reply
