-- There is no index by person or by word, so operators' scripts look for plain substrings.
local function has_any(text, needles)
  for i = 1, #needles do
    if string.find(text, needles[i], 1, true) then return true end
  end
  return false
end
