-- Counts a wrong token. Only different ones lock an address out: a client that repeats a stale token is not guessing,
-- so it alone is told to wait, and not everyone who shares its address.
-- a: {address, guess, most, windowMs, lockoutMs}. Returns the milliseconds to wait, or 0.
local lockout, guesses = K.lockout .. a.address, K.guesses .. a.address
local left = call('PTTL', lockout)
if left > 0 then return left end
allow_when_full()
local repeats = call('HINCRBY', guesses, a.guess, 1)
if call('PTTL', guesses) < 0 then call('PEXPIRE', guesses, a.windowMs) end
if call('HLEN', guesses) >= a.most then
  call('DEL', guesses)
  call('SET', lockout, 1, 'PX', a.lockoutMs)
end
return repeats > a.most and call('PTTL', guesses) or 0
