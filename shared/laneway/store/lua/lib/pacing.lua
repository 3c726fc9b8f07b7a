-- Rate limits that the whole fleet shares, as sliding windows.
-- pace: {cooldowns: [bucket], rates: [[bucket, count, per_ms]], tag}
local NOTIFICATIONS = 0.95 -- their share of each bucket
local UNDER_WAY_MS = 5000 -- how long a request that has not ended may yet reach the platform
local BUCKET_KEPT_MS = 60000 -- past its window, so that a slow request finds it

-- The time from which the bucket has had fewer than `most` sends in its window.
local function free_at(rate, most)
  local sent = call('ZREVRANGE', K.rate .. rate[1], most - 1, most - 1, 'WITHSCORES')[2]
  return sent and math.min(tonumber(sent), instant) + rate[3] or 0
end

local function cooldown_left(pace)
  local longest = 0
  for _, bucket in ipairs(pace.cooldowns) do
    longest = math.max(longest, call('PTTL', K.cooldown .. bucket))
  end
  return longest
end

local function cool_down(bucket, ms)
  if ms > call('PTTL', K.cooldown .. bucket) then call('SET', K.cooldown .. bucket, 1, 'PX', ms + 1) end
end

-- Records a request that has ended, under a name that tells nothing of its chat.
local function stamp_request(key, at)
  call('ZADD', key, at, time[1] .. '.' .. time[2])
end

-- Until it has ended and is restamped, a request stands under its conversation's name, and in the future: it does not age.
local function charge(pace)
  local request = a.conversation .. pace.tag
  for _, rate in ipairs(pace.rates) do
    local key = K.rate .. rate[1]
    local unfinished = call('ZSCORE', key, request)
    if unfinished then stamp_request(key, math.min(tonumber(unfinished), instant)) end
    call('ZADD', key, instant + UNDER_WAY_MS, request)
    call('ZREMRANGEBYRANK', key, 0, -rate[2] - 1)
    call('PEXPIRE', key, rate[3] + BUCKET_KEPT_MS)
  end
end

-- A line holds its next free place. It ends as its last place comes, so that a lone sender never waits behind itself.
local function extend_line(line, last, gap)
  call('SET', line, last + gap, 'PX', math.max(math.ceil(last - now) - 1, 1))
end

-- Returns 0 and charges the buckets, or how long to wait and the buckets in whose line the caller has stood.
-- Those who must wait get places in a line, one send apart, so that they come back one by one and in order.
-- What `yields` has a line of its own, and leaves a little of each bucket, and the whole while replies wait.
local function take_turn(pace, stood, yields)
  local wait = cooldown_left(pace)
  if wait > 0 then return wait, stood end
  for i, rate in ipairs(pace.rates) do
    local due, line = free_at(rate, yields and math.ceil(rate[2] * NOTIFICATIONS) or rate[2]), K.ticket .. rate[1]
    local place = tonumber(call('GET', line) or 0)
    if yields then
      if place > now then due, stood = math.max(due, place), math.min(stood, i - 1) end
      line = line .. ':yields'
      place = tonumber(call('GET', line) or 0)
    end
    local gap = rate[3] / rate[2] / (yields and NOTIFICATIONS or 1)
    if i > stood and math.max(due, place) > now then
      place = math.max(due, place)
      extend_line(line, place, gap)
      return math.ceil(place - now), i
    elseif due > now then -- its place has come, but requests before it were slow: the line must last as long
      if place < due + gap then extend_line(line, due, gap) end
      return math.ceil(due - now), stood
    end
  end
  charge(pace)
  return 0, stood
end

-- Whether there is no cooldown, no line, and more than `1 - share` of each bucket is free.
local function is_free(pace, share)
  if cooldown_left(pace) > 0 then return false end
  for _, rate in ipairs(pace.rates) do
    local full = free_at(rate, math.ceil(rate[2] * (share or 1))) > now
    if full or call('EXISTS', K.ticket .. rate[1]) == 1 then return false end
  end
  return true
end
