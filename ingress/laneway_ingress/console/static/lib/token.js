// The token lasts as long as the tab. This module imports nothing, so that it clears the address before the rest loads.

const KEY = "laneway.token";

export const storedToken = () => sessionStorage.getItem(KEY);
export const storeToken = (token) => sessionStorage.setItem(KEY, token);
export const forgetToken = () => sessionStorage.removeItem(KEY);

/** Moves the token of `#token=…` out of the address and its history entry. Returns whether there was one. */
export function takeToken() {
  if (!location.hash.startsWith("#token=")) return false;
  const token = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  history.replaceState(null, "", location.pathname);
  storeToken(token);
  return true;
}

takeToken();
