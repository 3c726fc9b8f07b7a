"""The ways in which a message enters Redis. Each returns an outcome, which is also its trace and its metric's label."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

from laneway.codec import encode
from laneway.envelope import Envelope, Record, Target, escape_id
from laneway.errors import StoreUnavailable
from laneway.routing import Address
from laneway.store.client import Store
from laneway.store.pipe import Argument
from laneway.store.sessions import Patch
from laneway.transcript import Message

_REPLICA_WAIT_MS = 500


class Arrival(Record, frozen=True):
    seen: str
    """The dedupe key."""
    ttl_ms: int
    session: str
    trace: str
    """An `ArrivalTrace`, as JSON."""
    sender: str | None = None
    """Set where the sender's rate is limited."""


class QueuePolicy(Record, frozen=True):
    mode: str = "followup"
    cap: int = 1
    drop: str = "summarize"
    debounce_ms: int = 0


_ONE_BY_ONE = QueuePolicy()


def item_head(
    envelope: Envelope, lane: str, policy: QueuePolicy = _ONE_BY_ONE, own: Patch | None = None
) -> dict[str, Any]:
    """What the scripts need to know of a queued envelope. `own` is a queue setting given in the message itself."""
    return {
        "id": envelope.id,
        "kind": envelope.kind,
        "to": envelope.message.target.conversation,
        "from": escape_id(envelope.message.sender.id),
        "lane": lane,
        "size": len(envelope.message.text.encode()),
        "mode": policy.mode,
        "cap": policy.cap,
        "drop": policy.drop,
        "quietMs": policy.debounce_ms,
        "own": own or False,
    }


async def count_waiting(store: Store, session: str) -> int:
    """The items in a session's queue and in its debounce buffers."""
    counts = store.call("LLEN", store.keys.inbox + session), store.call("HLEN", store.keys.buffer + session)
    return int(sum(await asyncio.gather(*counts)))


class Inbox:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._replicas = store.config.redis.wait_for_replicas
        self._replication: asyncio.Future[Any] | None = None

    async def admit(
        self, arrival: Arrival, *, address: Address, head: dict[str, Any], envelope: Envelope, hold_ms: int = 0
    ) -> str:
        album, receipt = envelope.message.album or False, envelope.receipt or False
        arguments = {
            "arrival": arrival,
            "address": address,
            "head": head,
            "holdMs": hold_ms,
            "album": album,
            "receipt": receipt,
        }
        outcome = await self._write("admit", arguments, encode(envelope))
        if outcome == "paused":
            return await self._write(
                "admit", arguments, encode(envelope), Message.from_inbound(envelope.message).stored()
            )
        return outcome

    async def remember(self, arrival: Arrival, *, envelope: Envelope, limit: int, follows: bool) -> str:
        buffer = f"{envelope.message.target.conversation} {escape_id(envelope.message.sender.id)}"
        arguments = {"arrival": arrival, "limit": limit, "follows": follows, "buffer": buffer}
        return await self._write("remember", arguments, encode(envelope))

    async def edit(self, arrival: Arrival, *, envelope: Envelope) -> str:
        return await self._write("edit", {"arrival": arrival, "id": envelope.id}, encode(envelope))

    async def answer(
        self,
        arrival: Arrival,
        *,
        outcome: str,
        envelope: Envelope,
        text: str,
        parcels: Sequence[bytes],
        address: Address | None = None,
        stop: bool = False,
        reset: bool = False,
        patch: Patch | None = None,
    ) -> str:
        """Stops, resets and patches need an `address`, and then create the session if there is none."""
        arguments = {"arrival": arrival, "outcome": outcome, "conversation": envelope.message.target.conversation}
        effects = {"address": address or False, "stop": stop, "reset": reset, "patch": patch or {}}
        receipt = {"id": envelope.id, "receipt": envelope.receipt or False, "text": text}
        return await self._write("answer", arguments | effects | receipt, *parcels)

    async def refuse(self, arrival: Arrival, *, outcome: str) -> str:
        await self._store.run("refuse", {"arrival": arrival, "outcome": outcome})
        return outcome

    async def is_paired(self, account: str, sender: str) -> bool:
        return bool(await self._store.call("SISMEMBER", self._store.keys.paired + account, sender))

    async def request_pairing(
        self, arrival: Arrival, *, account: str, envelope: Envelope, code: str, parcels: Sequence[bytes]
    ) -> str:
        message = envelope.message
        arguments = {"arrival": arrival, "account": account, "conversation": message.target.conversation}
        place = {"chat": message.target.chat, "thread": message.target.thread}
        request = {"sender": message.sender.id, "request": {"code": code, "name": message.sender.name[:100], **place}}
        return await self._write("request_pairing", {**arguments, **request}, *parcels)

    async def notify(
        self, arrival: Arrival, *, address: Address, envelope: Envelope, entry: Message, parcels: Sequence[bytes]
    ) -> str:
        arguments = {"arrival": arrival, "address": address, "conversation": envelope.message.target.conversation}
        return await self._write(
            "notify", arguments | {"id": envelope.id, "receipt": envelope.receipt}, entry.stored(), *parcels
        )

    async def report_failure(self, arrival: Arrival, *, target: Target, detail: str) -> str:
        arguments = {
            "arrival": arrival,
            "channel": target.channel,
            "conversation": target.conversation,
            "detail": detail,
        }
        return await self._write("report_failure", arguments)

    async def heartbeat(self, *, address: Address, envelope: Envelope) -> str:
        return await self._write(
            "heartbeat", {"address": address, "head": item_head(envelope, "heartbeat")}, encode(envelope)
        )

    async def _write(self, script: str, arguments: Mapping[str, Any], *records: Argument) -> str:
        breaks = self._store.breaks
        outcome: bytes = await self._store.run(script, arguments, *records)
        if self._replicas:
            await self._replicated()
            if self._store.breaks != breaks:  # WAIT vouches only for the writes of its own connection
                raise StoreUnavailable("The connection to Redis broke before a replica confirmed the message.")
        return outcome.decode()

    async def _replicated(self) -> None:
        # WAIT holds up the connection, so all the writes that came back together share one.
        if self._replication is None:
            # From Redis 7.2 on it covers only what this connection wrote, and a redelivery may have written nothing.
            # A PUBLISH is replicated behind all earlier writes, and costs no write to disk.
            self._store.call("PUBLISH", f"{self._store.keys.signals}:replicas", "").add_done_callback(
                asyncio.Future.exception
            )
            self._replication = self._store.call("WAIT", self._replicas, _REPLICA_WAIT_MS)
            asyncio.get_running_loop().call_soon(setattr, self, "_replication", None)
        if (copies := await asyncio.shield(self._replication)) < self._replicas:
            raise StoreUnavailable(f"{copies} of {self._replicas} replicas have the message (redis.waitForReplicas)")
