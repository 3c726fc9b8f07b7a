"""Failed tries of a gateway token, counted for each address across the fleet."""

from laneway.store.client import Store


async def lockout_ms(store: Store, address: str) -> int:
    """How long the address is still locked out, or 0."""
    left: int = await store.call("PTTL", store.keys.lockout + address)
    return max(left, 0)


async def count_failure(store: Store, address: str, guess: str) -> int:
    """`guess` is a digest of the wrong token. Returns how long the caller must wait, or 0."""
    limit = store.config.gateway.auth.rate_limit
    arguments = {"most": limit.max_attempts, "windowMs": limit.window_ms, "lockoutMs": limit.lockout_ms}
    wait_ms: int = await store.run("count_failure", {"address": address, "guess": guess, **arguments})
    return wait_ms
