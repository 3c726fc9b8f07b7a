"""signal-cli's event stream. It has no acknowledgement and no replay, so what has been read exists only here."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import islice
from urllib.parse import quote

from laneway.channels.base import BridgeHost, Received
from laneway.channels.common import MOST_AT_ONCE
from laneway.channels.outcomes import NotNow
from laneway.channels.signal.inbound import Normalizer
from laneway.channels.signal.rpc import status_error
from laneway.errors import LanewayError, StoreUnavailable
from laneway.http import Http, HttpError, Response, Stream
from laneway.sse import EventSplitter

_SILENCE_S = 50  # the daemon writes a comment every 15 s
_RETRY_S = 0.25
_LAST_CHANCE_S = 4  # ingress waits 5 s for a bridge to end
_MOST_HELD = 10_000


class EventStream:
    def __init__(
        self, daemon_url: str, number: str, normalizer: Normalizer, http: Http, probe: Callable[[], Awaitable[str]]
    ) -> None:
        self._url, self._number = f"{daemon_url}/api/v1/events", number
        self._normalizer, self._http, self._probe = normalizer, http, probe
        self._held: deque[Received] = deque()
        """Read and not yet stored. It outlives a connection, so a run that is cut short leaves it to the next."""

    async def run(self, host: BridgeHost) -> None:
        """Reads in a task of its own: bytes that wait in the HTTP client are lost if the connection breaks."""
        news = asyncio.Event()
        reader = asyncio.create_task(self._read(host, news))
        reader.add_done_callback(lambda _: news.set())
        try:
            while self._held or not reader.done():
                await self._admit_held(host)
                if not reader.done():
                    await news.wait()
                    news.clear()
            reader.result()
        except HttpError as error:
            raise NotNow(f"signal-cli's event stream: {error}", cause="connect") from None
        except asyncio.CancelledError:
            reader.cancel()
            with suppress(LanewayError, TimeoutError):  # the next owner will never see these
                await asyncio.wait_for(self._admit_held(host), _LAST_CHANCE_S)
            raise
        finally:
            reader.cancel()
            await asyncio.gather(reader, return_exceptions=True)

    async def _admit_held(self, host: BridgeHost) -> None:
        while self._held:
            batch = list(islice(self._held, MOST_AT_ONCE))
            try:
                await host.admit(*batch)
            except StoreUnavailable:
                await asyncio.sleep(_RETRY_S)
            else:
                for _ in batch:
                    self._held.popleft()

    async def _read(self, host: BridgeHost, news: asyncio.Event) -> None:
        splitter = EventSplitter()
        async with await self._open() as stream:
            if stream.status != 200:
                raise status_error(Response(stream.status, stream.headers, b""))
            host.connected()
            async for chunk in stream:
                self._held.extend(map(self._normalizer.read, splitter.feed(chunk)))
                news.set()
                while len(self._held) > _MOST_HELD:
                    await asyncio.sleep(_RETRY_S)

    async def _open(self) -> Stream:
        stream = await self._http.stream("GET", f"{self._url}?account={quote(self._number)}", timeout_s=_SILENCE_S)
        if stream.status != 400:
            return stream
        # Some versions of a daemon for several accounts misread the plus. If it has the account, take all events.
        async with stream:
            await self._probe()
        return await self._http.stream("GET", self._url, timeout_s=_SILENCE_S)
