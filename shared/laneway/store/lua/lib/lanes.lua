-- Lanes: fleet-wide slots. A session holds its slot for exactly as long as its turn job exists, so no crash leaks one.
-- include jobs
local function slots_taken()
  local taken, all, flat = {}, 0, call('HGETALL', K.lanes)
  for i = 1, #flat, 2 do
    taken[flat[i]] = tonumber(flat[i + 1])
    all = all + flat[i + 1]
  end
  return taken, all
end

local function has_room(lane, taken, all)
  if (taken[lane] or 0) >= (C.lanes[lane] or 1) then return false end
  if C.all_lanes == 0 then return true end
  local background = all - (taken.main or 0)
  return all < C.all_lanes and (lane == 'main' or background < math.max(1, math.floor(C.all_lanes / 2)))
end

local function take_slot(lane, session_key)
  call('HINCRBY', K.lanes, lane, 1)
  schedule('turn', session_key, instant)
end

-- Gives free slots to the sessions that have waited longest, replies first.
local function promote()
  local taken, all = slots_taken()
  local function fill(lane)
    while has_room(lane, taken, all) do
      local session_key = call('ZPOPMIN', K.waiting .. lane)[1]
      if not session_key then return end
      take_slot(lane, session_key)
      taken[lane], all = taken[lane] + 1, all + 1
    end
  end
  if taken.main then fill('main') end
  for lane in pairs(taken) do
    if lane ~= 'main' then fill(lane) end
  end
end

-- Returns whether the session has to wait.
local function enter_lane(lane, session_key)
  if has_room(lane, slots_taken()) and call('EXISTS', K.waiting .. lane) == 0 then
    take_slot(lane, session_key)
    return false
  end
  call('HSETNX', K.lanes, lane, 0)
  call('ZADD', K.waiting .. lane, instant, session_key)
  promote()
  return true
end

local function leave_lane(lane, session_key)
  remove_job('turn', session_key)
  call('HINCRBY', K.lanes, lane, -1)
  promote()
end
