-- Deletes a session whole. A worker that is running it loses its lease, and so stores and sends nothing more.
-- include inbox
local function erase_session(s)
  stop_session(s)
  if s.phase == 'queued' or s.phase == 'running' then leave_lane(s.lane, s.key) end
  for _, item in ipairs(call('LRANGE', K.taken .. s.key, 0, -1)) do drop(s, item, 'stop') end
  call('HDEL', K.aborted, s.key)
  remove_job('settle', s.key)
  local ids = call('LRANGE', K.past .. s.key, 0, -1)
  ids[#ids + 1] = s.id
  for _, id in ipairs(ids) do call('UNLINK', K.transcript .. id, K.state .. id) end
  for _, start in ipairs({K.session, K.past, K.taken, K.journal, K.pending, K.context}) do call('DEL', start .. s.key) end
  if s.parent then call('SREM', K.children .. s.parent, s.key) end
  call('ZREM', K.sessions, s.key)
  loaded[s.key] = nil
end
