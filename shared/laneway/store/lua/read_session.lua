-- a: {session}. Returns its row, or nothing if it does not exist.
-- include rows
return call('HEXISTS', K.session .. a.session, 'id') == 1 and session_row(a.session) or nil
