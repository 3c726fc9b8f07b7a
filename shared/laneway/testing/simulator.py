"""The base of every simulated platform: a server on loopback that records what people see and fails on demand.

A platform adds its routes, its payloads and its words for each fault. Tests use the surface that is defined here.
"""

import asyncio
import contextlib
import itertools
import socket
import time
from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Self, TypeVar, get_args

import aiohttp
from aiohttp import web

from laneway.channels.base import WebhookRequest

T = TypeVar("T")

Action = Literal["send", "edit", "delete", "typing", "upload", "other"]
"""What a call does. Of an upload's requests, `upload` is the one that makes the file appear in the chat."""
RefusalKind = Literal["rate_limit", "server_error", "bad_credentials", "refused", "bad_markup"]
FaultKind = RefusalKind | Literal["hang_after_storing", "reset_after_storing", "reset_before_storing", "slow"]
Feature = Literal[
    "groups",
    "threads",
    "edits",  # people's
    "quotes",
    "quoted_text",
    "attachments",
    "uploads",
    "echoes",  # messages from bots are delivered
    "markup",  # it can be refused
    "replay",  # a bridge gets again what it did not acknowledge
    "no_wait_hint",  # a rate limit does not say for how long
]


@dataclass(frozen=True)
class SharedFile:
    """A file in a chat, from either side."""

    name: str = "photo.png"
    mime: str = "image/png"
    data: bytes = b"\x89PNG\r\n\x1a\n"


@dataclass
class Bubble:
    """A message of the bot's, as the person sees it."""

    id: str
    text: str
    source: str
    """The text as it came on the wire."""
    thread: str = ""
    reply_to: str = ""
    file: SharedFile | None = None
    edits: list[str] = field(default_factory=list)
    """What it said before each edit."""
    at: float = field(default_factory=time.monotonic)

    def rewrite(self, text: str, source: str) -> None:
        self.edits.append(self.text)
        self.text, self.source = text, source


@dataclass
class Update:
    """Something that a person wrote. `chat`, `thread`, `sender` and `message_id` are as Laneway will see them."""

    text: str
    sender: str
    chat: str
    group: bool
    thread: str
    mention: bool
    reply_to: "Update | Bubble | None"
    attachment: SharedFile | None
    album: str
    from_bot: bool
    message_id: str = ""
    revision: int = 0
    """How often it has been edited."""
    payload: Any = None


@dataclass
class ApiCall:
    """A request that reached the platform."""

    method: str
    """The platform's own name for it."""
    action: Action = "other"
    chat: str = ""
    params: dict[str, Any] = field(default_factory=dict)
    at: float = field(default_factory=time.monotonic)
    status: int = 0
    """0 until it is answered, and for good if it never is."""
    fault: FaultKind | None = None
    """The fault that it met, an enforced rate included."""


@dataclass(frozen=True)
class Fault:
    kind: FaultKind
    wait_s: float = 1
    """The wait that `rate_limit` asks for."""
    seconds: float = 1
    """How long `slow` holds the request before it acts on it."""
    until: asyncio.Event | None = None
    """Ends that wait early."""


class Simulator(ABC):
    channel: ClassVar[str]
    features: ClassVar[frozenset[Feature]]
    """What the conformance suite may expect of the platform."""

    def __init__(self, *, bridge: bool = False, enforce_rates: bool = False) -> None:
        self.bridge, self.enforce_rates = bridge, enforce_rates
        self.url = ""
        self.calls: list[ApiCall] = []
        self.requests = 0
        """Counts every HTTP request that was answered, also those that are no call of the API."""
        self.typing: defaultdict[str, list[float]] = defaultdict(list)
        self.fault: Callable[[ApiCall], Fault | None] = lambda call: None
        """Asked about every call that no planned fault meets."""
        self.travel_s: Callable[[ApiCall], float] = lambda call: 0
        """How long a call is on its way before the platform counts it."""
        self.chats: defaultdict[str, dict[str, Bubble]] = defaultdict(dict)
        self.ids = itertools.count(1)
        self._planned: list[tuple[Fault, Action, str | None]] = []
        self._windows: defaultdict[tuple[str, int, float], deque[float]] = defaultdict(deque)
        self._runner: web.AppRunner | None = None

    # What a platform supplies.

    @abstractmethod
    def routes(self) -> Iterable[web.RouteDef]:
        """Its API. Each handler describes the request as an `ApiCall` and passes it to `serve`."""

    @abstractmethod
    def credentials(self) -> dict[str, Any]:
        """The keys of `channels.<id>` that it needs besides `apiRoot`."""

    @abstractmethod
    def compose(self, update: Update) -> None:
        """Sets `payload`, and `chat` and `message_id` where they are empty. It may restate any id in its own form."""

    @abstractmethod
    def refusal(self, fault: Fault, call: ApiCall) -> web.Response:
        """Its words for each `RefusalKind`."""

    def request_for(self, update: Update) -> WebhookRequest:
        """The signed webhook request that carries the update."""
        raise NotImplementedError(f"{self.channel} has no webhook")

    async def push(self, update: Update) -> None:
        """Puts the update on the bridge's stream."""
        raise NotImplementedError(f"{self.channel} has no bridge")

    def rates(self, call: ApiCall) -> Iterable[tuple[str, int, float]]:
        """The published rates that the call counts against: a name, a count, and a window in seconds."""
        return ()

    # What a platform builds on.

    async def serve(self, request: web.Request, call: ApiCall, act: Callable[[], web.Response]) -> web.Response:
        """Records the call and applies faults and rates. `act` checks it, changes the chat and gives the answer."""
        if travel_s := self.travel_s(call):
            await asyncio.sleep(travel_s)
            call.at = time.monotonic()
        self.calls.append(call)
        fault = self._take_planned(call) or self.fault(call)
        if fault is None or fault.kind not in get_args(RefusalKind):
            fault = self._over_rate(call) or fault
        call.fault = fault.kind if fault else None
        if fault is None:
            response = act()
        elif fault.kind in get_args(RefusalKind):
            response = self.refusal(fault, call)
        elif fault.kind == "slow":
            try:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for((fault.until or asyncio.Event()).wait(), fault.seconds)
            finally:  # a platform acts on a request even if its sender has gone
                response = act()
        else:
            if fault.kind != "reset_before_storing":
                act()
            if fault.kind == "hang_after_storing":
                await asyncio.Event().wait()
            if request.transport:
                request.transport.abort()
            return web.Response()
        call.status = response.status
        return response

    @staticmethod
    async def read_params(request: web.Request) -> dict[str, Any]:
        """A JSON body, or the query and a form, whose files become `SharedFile`s."""
        if request.content_type == "application/json":
            return dict(await request.json())
        params: dict[str, Any] = {**request.query, **await request.post()}
        for name, value in params.items():
            if isinstance(value, web.FileField):
                with value.file:
                    params[name] = SharedFile(value.filename, value.content_type, value.file.read())
        return params

    def show(self, chat: str, bubble: Bubble) -> Bubble:
        self.chats[chat][bubble.id] = bubble
        return bubble

    def _take_planned(self, call: ApiCall) -> Fault | None:
        for index, (_, action, chat) in enumerate(self._planned):
            if action == call.action and chat in (None, call.chat):
                return self._planned.pop(index)[0]
        return None

    def _over_rate(self, call: ApiCall) -> Fault | None:
        if not self.enforce_rates:
            return None
        wait_s, windows = 0.0, []
        for rate in self.rates(call):
            (_, count, per_s), window = rate, self._windows[rate]
            while window and window[0] <= call.at - per_s:
                window.popleft()
            if len(window) >= count:
                wait_s = max(wait_s, window[0] + per_s - call.at)
            windows.append(window)
        if wait_s:
            return Fault("rate_limit", wait_s=wait_s)
        for window in windows:
            window.append(call.at)
        return None

    # The server.

    async def __aenter__(self) -> Self:
        self._bind(0)
        self._client = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=30))
        await self.listen()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._client.close()
        if self._runner:
            await self._runner.cleanup()
        self._socket.close()

    def _bind(self, port: int) -> None:
        self._socket = socket.socket()
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._socket.bind(("127.0.0.1", port))
        self.port: int = self._socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"

    async def listen(self) -> None:
        async def count(*_: object) -> None:
            self.requests += 1

        app = web.Application(client_max_size=160 << 20)
        app.on_response_prepare.append(count)
        app.add_routes(self.routes())
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05, handler_cancellation=True)
        await self._runner.setup()
        await web.SockSite(self._runner, self._socket, backlog=4096).start()

    async def stop_listening(self) -> None:
        """Drops every connection and refuses new ones until `listen`. The port stays ours."""
        if self._runner:
            await self._runner.cleanup()
            self._runner = None
            self._bind(self.port)

    def config(self, **extra: Any) -> dict[str, Any]:
        """The `channels.<id>` section that points at this simulator. Anyone may write directly; pacing is off
        unless rates are enforced."""
        access = {"dmPolicy": "open", "allowFrom": ["*"], "rateLimit": self.enforce_rates}
        return {"apiRoot": self.url} | access | self.credentials() | extra

    # What people do.

    def message(
        self,
        text: str,
        *,
        sender: str = "1001",
        chat: str | None = None,
        group: bool = False,
        thread: str | None = None,
        mention: bool = False,
        reply_to: Update | Bubble | None = None,
        attachment: SharedFile | None = None,
        album: str | None = None,
        from_bot: bool = False,
    ) -> Update:
        """Builds an update without delivering it. With no `chat`, it is the sender's own or the one default group."""
        update = Update(
            text, sender, chat or "", group, thread or "", mention, reply_to, attachment, album or "", from_bot
        )
        self.compose(update)
        return update

    def edit(self, update: Update, text: str) -> Update:
        edited = replace(update, text=text, revision=update.revision + 1)
        self.compose(edited)
        return edited

    async def deliver(self, update: Update, base_url: str = "", account: str = "default") -> int:
        """Delivers once and returns the status: 0 where no answer came, and always 200 on a bridge."""
        if self.bridge:
            await self.push(update)
            return 200
        request = self.request_for(update)
        url = f"{base_url}/webhooks/{self.channel}/{account}"
        try:
            async with self._client.post(url, data=request.body, headers=request.headers) as response:
                await response.read()
                return response.status
        except (aiohttp.ClientError, TimeoutError):
            return 0

    def delete(self, chat: str, message_id: str) -> None:
        """The person deletes a message of the bot's."""
        del self.chats[chat][message_id]

    # What people see.

    def bubbles(self, chat: str) -> list[Bubble]:
        return list(self.chats[chat].values())

    def texts(self, chat: str) -> list[str]:
        return [bubble.text for bubble in self.chats[chat].values()]

    async def wait_for(self, predicate: Callable[[], T | None], timeout: float = 30) -> T:
        """Returns the predicate's first true value."""
        deadline = time.monotonic() + timeout
        while not (value := predicate()):
            if time.monotonic() > deadline:
                last = [(call.method, call.chat, call.status) for call in self.calls[-10:]]
                raise TimeoutError(f"Still false after {timeout} s. The last calls to {self.channel}: {last}")
            await asyncio.sleep(0.01)
        return value

    # What goes wrong.

    def fail(
        self,
        kind: FaultKind,
        times: int = 1,
        *,
        on: Action = "send",
        chat: str | None = None,
        wait_s: float = 1,
        seconds: float = 1,
        until: asyncio.Event | None = None,
    ) -> None:
        """The next `times` calls of that action, in that chat or in any, meet the fault."""
        self._planned += [(Fault(kind, wait_s, seconds, until), on, chat)] * times
