-- arq jobs under leases. A job is `<prefix><function>:<subject>`; while it runs, its score is the lease's end.
local function job_id(fn, subject)
  return K.job_id .. fn .. ':' .. subject
end

local function queue_of(fn)
  return K.queue .. ((fn == 'turn' or fn == 'delivery') and fn or 'control')
end

local function wake()
  if call('SET', K.awake, 1, 'NX', 'PX', 1000) then call('PUBLISH', K.signals, 'wake') end
end

local function add_job(fn, subject, at)
  local job = job_id(fn, subject)
  if call('ZADD', queue_of(fn), 'NX', at, job) == 0 then return false end
  call('SET', K.job .. job, cjson.encode({t = 1, f = fn, a = {subject}, k = {}, et = now}))
  return true
end

-- Leaves a job that exists as it is: whoever runs it looks for more work before removing it.
local function schedule(fn, subject, at)
  if add_job(fn, subject, at) then wake() end
end

local function is_leased(fn, subject)
  return call('HEXISTS', K.leases, job_id(fn, subject)) == 1
end

local function holds(fn, subject, token)
  allow_when_full()
  return call('HGET', K.leases, job_id(fn, subject)) == token
end

local function remove_job(fn, subject)
  local job = job_id(fn, subject)
  call('HDEL', K.leases, job)
  call('ZREM', queue_of(fn), job)
  call('DEL', K.job .. job)
end

-- Ends the lease and sets an absolute time for the next try.
local function release_job(fn, subject, at)
  local job = job_id(fn, subject)
  call('HDEL', K.leases, job)
  call('ZADD', queue_of(fn), 'XX', at, job)
  wake()
end
