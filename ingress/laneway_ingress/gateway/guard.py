"""Who may call: the page's origin, the token, and the limit on failed tries."""

import hashlib
import ipaddress
from collections.abc import Mapping

from laneway.config.schema import Gateway, Token
from laneway.envelope import digest
from laneway.errors import StoreUnavailable
from laneway.log import get_logger
from laneway.protocol import ProtocolError
from laneway.store.attempts import count_failure, lockout_ms
from laneway.store.client import Store

log = get_logger()

_Address = ipaddress.IPv4Address | ipaddress.IPv6Address


def _hashed(token: str) -> bytes:
    """Tokens are looked up by hash, so the time that a comparison takes tells nothing about them."""
    return hashlib.sha256(token.encode()).digest()


def _parse(text: str) -> _Address | None:
    """Also with the port that some proxies add."""
    text = text.strip()
    host = text[1:].partition("]")[0] if text.startswith("[") else text.partition(":")[0] if "." in text[:4] else text
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


class Guard:
    def __init__(self, gateway: Gateway, store: Store) -> None:
        self._store = store
        main = [Token(token=gateway.auth.token, scope="admin", name="main")] if gateway.auth.token else []
        self._tokens = {_hashed(entry.token): entry for entry in (*gateway.auth.tokens, *main)}
        self._origins = {origin.lower().rstrip("/") for origin in gateway.allowed_origins}
        self._proxies = [ipaddress.ip_network(proxy, strict=False) for proxy in gateway.trusted_proxies]

    def check_origin(self, headers: Mapping[str, str]) -> None:
        """Programs send no `Origin`. A page must be our own, or be listed."""
        origin = headers.get("origin", "").lower()
        own = origin.partition("://")[2] == headers.get("host", "?").lower()
        if origin and not own and origin not in self._origins and "*" not in self._origins:
            raise ProtocolError("origin not allowed. Add it to gateway.allowedOrigins.", status=403)

    def address(self, peer: str, forwarded_for: str) -> str:
        """Whose failures count together. A caller can prepend hops, so they are read from the right."""
        address, hops = _parse(peer), forwarded_for.split(",")
        while address and hops and any(address in proxy for proxy in self._proxies):
            if not (earlier := _parse(hops.pop())):
                break
            address = earlier
        if isinstance(address, ipaddress.IPv6Address):  # one subscriber has a whole /64
            return str(ipaddress.IPv6Network((int(address), 64), strict=False))
        return str(address)

    async def authenticate(self, token: str, address: str) -> Token:
        """During a lockout, or without Redis, right and wrong tokens get the same answer: guessing learns nothing."""
        if not token:
            raise ProtocolError("unauthorized: gateway token missing", status=401)
        entry = self._tokens.get(_hashed(token))
        try:
            if entry:
                wait_ms = await lockout_ms(self._store, address)
            else:
                wait_ms = await count_failure(self._store, address, digest(address, token))
        except StoreUnavailable:
            raise ProtocolError("Redis is unavailable, so no token can be checked.", "UNAVAILABLE") from None
        if wait_ms:
            raise ProtocolError("unauthorized: too many failed tries", status=429, retry_after_ms=wait_ms)
        if entry is None:
            log.warning("A wrong token was tried. If this is your proxy, set gateway.trustedProxies.", address=address)
            raise ProtocolError("unauthorized: gateway token mismatch", status=401)
        return entry
