-- Looks at one page of trace records, newest first. A record matches by its session, or by a needle in its data.
-- a: {newest, oldest, needles, sessions: {key: true}, fold}. `fold` reads `received` records in lower case.
-- Returns {the id of the last record if there may be more, then id, kind, session, outcome, data of each match}.
-- include search
local PAGE = 1000
local needles, sessions, fold = a.needles, a.sessions, a.fold
local page = call('XREVRANGE', K.traces, a.newest, a.oldest, 'COUNT', PAGE)
local reply = {#page == PAGE and page[PAGE][1] or ''}
for i = 1, #page do
  local r = page[i][2]
  if sessions[r[4]] or has_any(fold and r[2] == 'received' and string.lower(r[8]) or r[8], needles) then
    reply[#reply + 1] = {page[i][1], r[2], r[4], r[6], r[8]}
  end
end
return reply
