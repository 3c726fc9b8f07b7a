-- What every script has: its arguments, the clock of Redis, traces and fleet-wide counters.
local a = cjson.decode(ARGV[1])
local call = redis.call

local time = call('TIME')
local instant = time[1] * 1000 + time[2] / 1000 -- keeps arrival order within one millisecond
local now = math.floor(instant)

-- `data` is a JSON object. A record's id is its time.
local function trace(kind, session_key, outcome, data)
  if C.trace_records > 0 then
    call('XADD', K.traces, 'MAXLEN', '~', C.trace_records, '*',
      'kind', kind, 'session', session_key, 'outcome', outcome, 'data', data)
  end
end

local function count(field, by)
  call('HINCRBY', K.totals, field, by or 1)
end

-- Items and parcels are lines of JSON. Scripts read only the first, the header.
local function header(record)
  return cjson.decode(string.sub(record, 1, string.find(record, '\n', 1, true) - 1))
end

local function with_header(head, record)
  return cjson.encode(head) .. string.sub(record, (string.find(record, '\n', 1, true)))
end

-- Redis lets a script that has begun to write go on above maxmemory, and a DEL is always allowed.
-- So work that is under way can finish when new messages are refused.
local function allow_when_full()
  call('DEL', K.tick)
end
