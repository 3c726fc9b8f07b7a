-- A group's history: the messages that started no run. They are `pending`, and the `context` of a turn while it runs.
-- A group's item has {historyLimit, after?} in its header, where `after` is the last one pending when it arrived.
local HISTORY_KEPT_MS = 7 * 86400000

local function id_of(envelope)
  return envelope and string.match(envelope, '^{"id":"([^"]+)"') or nil
end

local function bound_history(session_key, limit)
  if limit then call('LTRIM', K.pending .. session_key, -limit, -1) end
  call('PEXPIRE', K.pending .. session_key, HISTORY_KEPT_MS)
end

-- While other messages wait behind the turn, what came after its `last` item leads up to those, and is left for them.
local function take_history(session_key, last, others_wait)
  local pending, context = K.pending .. session_key, K.context .. session_key
  local upto = others_wait and 0 or call('LLEN', pending)
  for i, envelope in ipairs(others_wait and last.after and call('LRANGE', pending, 0, -1) or {}) do
    if id_of(envelope) == last.after then upto = i end
  end
  for _ = 1, upto do call('LMOVE', pending, context, 'LEFT', 'RIGHT') end
end

local function return_history(session_key, limit)
  while call('LMOVE', K.context .. session_key, K.pending .. session_key, 'RIGHT', 'LEFT') do end
  bound_history(session_key, limit)
end
