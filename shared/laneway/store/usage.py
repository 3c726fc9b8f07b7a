"""What providers reported: quotas, and the tokens that count against daily budgets."""

from collections.abc import Sequence

import msgspec

from laneway.codec import encode
from laneway.quota import Quota
from laneway.store.client import Store

_quota = msgspec.json.Decoder(Quota)


async def save_quota(store: Store, quota: Quota) -> None:
    await store.call("HSET", store.keys.quotas, quota.provider, encode(quota))


async def read_quotas(store: Store) -> list[Quota]:
    quotas = [_quota.decode(stored) for stored in await store.call("HVALS", store.keys.quotas)]
    return sorted(quotas, key=lambda quota: quota.provider)


async def read_budget(store: Store, day: str, fields: Sequence[str]) -> list[int]:
    return [int(value or 0) for value in await store.call("HMGET", store.keys.budget + day, *fields)]
