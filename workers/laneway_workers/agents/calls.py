"""One streamed call of one model, retried for as long as nothing has come of it."""

import asyncio
import contextlib
import random
import time
from collections.abc import Callable, Generator
from urllib.parse import quote

import backoff
import msgspec

from laneway.agent import Event
from laneway.http import Http, HttpError, Stream
from laneway.models import ANTHROPIC_API, OPENAI_API, Endpoint, ResolvedModel, request_body
from laneway.quota import Quota
from laneway.quota.headers import quota_from_headers
from laneway.sse import EventSplitter
from laneway.transcript import Usage
from laneway_workers.agents import anthropic, openai
from laneway_workers.agents.failures import ModelError, Remedy, broken, refused, reported
from laneway_workers.agents.quirks import Repair, repairs_for
from laneway_workers.agents.wire import Prompt, Reader

ATTEMPTS = 3
FIRST_DELAY_S = 0.4
LONGEST_WAIT_S = 60  # a server that asks for more gets no retry, rather than an early one
QUOTA_INTERVAL_S = 5
_DRAIN_S = 0.5
_NO_REPAIRS: frozenset[Repair] = frozenset()

_APIS = {
    OPENAI_API: (openai.request, openai.OpenAiReader),
    ANTHROPIC_API: (anthropic.request, anthropic.AnthropicReader),
}


class Call:
    """A response on its way. Whoever gets one closes it."""

    __slots__ = ("_begun", "_on_usage", "_over", "_provider", "_splitter", "_stream", "reader")

    def __init__(self, provider: Endpoint, stream: Stream, reader: Reader, on_usage: Callable[[Usage], None]) -> None:
        self._provider, self._stream, self.reader, self._on_usage = provider, stream, reader, on_usage
        self._splitter = EventSplitter()
        self._begun = self._over = False

    async def read(self) -> list[Event]:
        """The next text and reasoning, or nothing once the answer is whole. Raises `ModelError`."""
        reader = self.reader
        try:
            while not (self._over or reader.ended or reader.error):
                chunk = await anext(self._stream, None)
                if chunk is None:
                    data, self._over = self._splitter.end(), True
                elif not self._begun and chunk.startswith(b"{"):  # the server ignored `stream`
                    data, self._over = [chunk + await self._stream.read()], True
                else:
                    data, self._begun = self._splitter.feed(chunk), True
                if events := reader.feed(data):
                    return events
        except HttpError as error:
            if not reader.finished:  # else only the usage is lost
                raise broken(self._provider, error) from None
        except msgspec.DecodeError:
            if not self._over:  # else the last event was cut off
                raise ModelError(f"the stream is not in the format of {self._provider.api}") from None
        if reader.error:
            raise reported(reader.error)
        if not reader.finished:
            raise ModelError("the stream ended before the answer did", Remedy.RETRY)
        if reader.ended and not self._over:
            # The end of the body may be a packet behind, and the connection is kept only once that has come.
            with contextlib.suppress(TimeoutError, HttpError):
                async with asyncio.timeout(_DRAIN_S):
                    await anext(self._stream, None)
        self._over = True
        return []

    async def close(self) -> None:
        """Counts what the provider has reported, however the call ended."""
        try:
            if (usage := self.reader.usage()).total or self.reader.finished:
                self._on_usage(usage)
        finally:
            await self._stream.__aexit__()


def _waits() -> Generator[float, ModelError, None]:
    error = yield 0  # backoff primes the generator, then sends each failure
    for attempt in range(ATTEMPTS):
        error = yield max(FIRST_DELAY_S * 2**attempt, error.wait_s) * random.uniform(1, 1.1)


def _is_final(error: Exception) -> bool:
    return not (isinstance(error, ModelError) and error.remedy is Remedy.RETRY and error.wait_s <= LONGEST_WAIT_S)


class ModelClient:
    def __init__(self, http: Http, on_quota: Callable[[Quota], None]) -> None:
        self._http, self._on_quota = http, on_quota
        self._quota_due: dict[str, float] = {}
        self._repairs: dict[str, frozenset[Repair]] = {}

    @backoff.on_exception(_waits, ModelError, max_tries=ATTEMPTS, giveup=_is_final, jitter=None, logger=None)  # type: ignore[arg-type]
    async def open(
        self, model: ResolvedModel, prompt: Prompt, on_usage: Callable[[Usage], None]
    ) -> tuple[Call, list[Event]]:
        """Returns the call with its first events. Raises `ModelError`."""
        provider = model.provider
        request, reader = _APIS[provider.api]
        repairs = self._repairs.get(model.ref, _NO_REPAIRS)
        try:
            while True:
                body = request(model, prompt)
                for repair in repairs:
                    repair(body)
                stream = await self._http.stream(
                    "POST",
                    provider.url,
                    headers={"x-session-id": quote(prompt.session_id, safe=":"), **provider.headers},
                    content=request_body(model, body),
                    timeout_s=provider.settings.stall_seconds,
                )
                if stream.status == 200:
                    break
                repairs = await self._after_refusal(provider, stream, prompt, repairs)
            if repairs:
                self._repairs[model.ref] = repairs
            call = Call(provider, stream, reader(model, keep=bool(prompt.tools)), on_usage)
            try:
                self._note_quota(provider, stream)
                return call, await call.read()
            except BaseException:
                await call.close()
                raise
        except HttpError as error:
            raise broken(provider, error) from None

    async def _after_refusal(
        self, provider: Endpoint, stream: Stream, prompt: Prompt, tried: frozenset[Repair]
    ) -> frozenset[Repair]:
        """The repairs to ask again with. Raises `ModelError` where the refusal suggests no new one."""
        async with stream:
            self._note_quota(provider, stream)
            text = (await stream.read()).decode(errors="replace")
        if provider.api == OPENAI_API and stream.status in (400, 422) and (new := repairs_for(text) - tried):
            return tried | new
        raise refused(provider, stream.status, stream.headers, text, has_images=bool(prompt.images))

    def _note_quota(self, provider: Endpoint, stream: Stream) -> None:
        now = time.monotonic()
        if now >= self._quota_due.get(provider.name, 0):
            self._quota_due[provider.name] = now + QUOTA_INTERVAL_S
            if quota := quota_from_headers(provider, stream.headers):
                self._on_quota(quota)
