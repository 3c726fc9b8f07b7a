-- Replaces or removes entries of a transcript, each only if it still stands where it was read.
-- a: {transcript, indexes}. ARGV[2..]: for each index the old entry and the new one, or ''. Returns how many did.
allow_when_full()
local key, changed, removed = K.transcript .. a.transcript, 0, 0
for i, index in ipairs(a.indexes) do
  if call('LINDEX', key, index) == ARGV[2 * i] then
    call('LSET', key, index, ARGV[2 * i + 1])
    changed, removed = changed + 1, removed + (ARGV[2 * i + 1] == '' and 1 or 0)
  end
end
if removed > 0 then call('LREM', key, -removed, '') end
return changed
