"""Strangers' pending requests, and the senders that an operator approved. `account` is `channel:account`."""

import asyncio
from collections.abc import Sequence

import msgspec

from laneway.envelope import Record
from laneway.store.client import Store, text_fields


class Request(Record, frozen=True):
    code: str
    name: str
    chat: str
    thread: str
    created_at: int
    expires_at: int


_request = msgspec.json.Decoder(Request)


async def pending(store: Store, account: str) -> dict[str, Request]:
    """By sender, without those that have expired."""
    stored, time = await asyncio.gather(store.call("HGETALL", store.keys.pairing + account), store.call("TIME"))
    requests = {sender: _request.decode(request) for sender, request in text_fields(stored).items()}
    return {sender: request for sender, request in requests.items() if request.expires_at > int(time[0]) * 1000}


async def approved(store: Store, account: str) -> list[str]:
    return sorted(sender.decode() for sender in await store.call("SMEMBERS", store.keys.paired + account))


async def approve(
    store: Store, account: str, sender: str, *, code: str, conversation: str, parcels: Sequence[bytes]
) -> str:
    """Returns told, approved (but the outbox is full) or gone."""
    arguments = {"account": account, "sender": sender, "code": code, "conversation": conversation}
    return str((await store.run("approve_pairing", arguments, *parcels)).decode())


async def add(store: Store, account: str, sender: str) -> bool:
    added, _ = await asyncio.gather(
        store.call("SADD", store.keys.paired + account, sender),
        store.call("HDEL", store.keys.pairing + account, sender),
    )
    return bool(added)


async def revoke(store: Store, account: str, sender: str) -> bool:
    return any(
        await asyncio.gather(
            store.call("SREM", store.keys.paired + account, sender),
            store.call("HDEL", store.keys.pairing + account, sender),
        )
    )
