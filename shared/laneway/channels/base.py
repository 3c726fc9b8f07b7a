"""The contract of a channel: one required Protocol, optional ones for further abilities, and limits as data.

A channel object serves one account. It builds requests and reads responses; it never sleeps, retries or stores.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol, runtime_checkable

from msgspec import Struct

from laneway.channels.outcomes import Accepted, Scope
from laneway.config.channel import ChannelSettings
from laneway.envelope import Attachment, Inbound, Target
from laneway.http import Http, Response
from laneway.outgoing import Part, Rendered

if TYPE_CHECKING:
    from laneway.markdown import Dialect


class Call(Struct, frozen=True, kw_only=True):
    """One HTTP request, with the function that reads its response."""

    url: str
    classify: Callable[[Response], Accepted]
    """Raises a `SendError` for anything but success."""
    content: bytes = b""
    headers: Mapping[str, str] = {}
    method: str = "POST"
    idempotent: bool = False
    """Repeating it cannot show anything twice, so an unknown outcome is an ordinary retry."""
    step: str = ""
    """Names a request that prepares the last one. Its value is checkpointed, so a rerun skips it.

    If it shows nothing in the chat, set `idempotent` too.
    """


Request = Callable[[Call], Awaitable[str]]
"""Makes a call, with pacing, retries and checkpoints, and returns `Accepted.value`.

A channel may catch `Refused` in order to repair and call again. It must let every other exception pass.
"""


class Rate(Struct, frozen=True, array_like=True):
    """At most `count` sends and edits in any `per_ms`, for one chat, or with typing for the whole bot."""

    scope: Scope
    count: int
    per_ms: int
    edits_only: bool = False
    """Only edits and deletes count."""


class Channel(Protocol):
    async def send(self, target: Target, part: Part, key: str, request: Request) -> str:
        """Sends one part and returns the message's id. `key` has at most 25 characters and is the same in every try.

        It is given `Text` to send anew, `Upload` and `Template`, and raises `Refused` for a kind that it lacks.
        A `Text` whose `message.plain` equals its `message.text` is the fallback, to be sent without markup.
        """

    def rates(self, target: Target) -> Sequence[Rate]:
        """The platform's published rates that apply to this chat."""


@runtime_checkable
class Edits(Protocol):
    """Needed for previews. Both methods raise `MessageGone` where the message is."""

    async def edit(self, target: Target, message_id: str, message: Rendered, request: Request) -> None: ...
    async def delete(self, target: Target, message_id: str, request: Request) -> None: ...


@runtime_checkable
class Typing(Protocol):
    typing_lasts_ms: int
    """How long the platform shows the indicator."""

    def typing(self, message: Inbound, active: bool) -> Call | None:
        """The call that shows the indicator, or clears it after a run that sent nothing. `None` if there is none."""


@runtime_checkable
class Media(Protocol):
    async def fetch(self, target: Target, attachment: Attachment, max_bytes: int) -> bytes:
        """Downloads from the platform's own hosts alone. Raises `LanewayError` if too large, foreign or gone."""


@runtime_checkable
class Setup(Protocol):
    async def set_up(self) -> None:
        """Runs when ingress starts: registers the webhook and the command menu, learns the bot's own name.

        Ingress calls it again after a `LanewayError`, and serves webhooks meanwhile.
        """


@runtime_checkable
class Probe(Protocol):
    async def probe(self) -> str:
        """For `laneway doctor`: says who the bot is, or raises a `LanewayError` that names the fix."""


class WebhookRequest(Struct, frozen=True):
    method: str
    headers: Mapping[str, str]
    """With names in lower case."""
    query: str
    body: bytes


class Failure(Struct, frozen=True):
    """The platform reports that a message which it had accepted did not arrive."""

    target: Target
    message_id: str
    detail: str


class Received(Struct, frozen=True):
    """What an authentic request held. `body` is the answer, given once all of it is stored."""

    messages: Sequence[Inbound] = ()
    failures: Sequence[Failure] = ()
    ignored: int = 0
    """Updates of kinds that we don't handle."""
    unreadable: int = 0
    body: bytes = b""
    content_type: str = "text/plain"


IGNORED, UNREADABLE = Received(ignored=1), Received(unreadable=1)


class Rejected(Exception):
    """The request is forged or stale."""

    def __init__(self, reason: str, status: int = 401) -> None:
        super().__init__(reason)
        self.status = status


@runtime_checkable
class Webhook(Protocol):
    serves_webhook: bool
    """False where the account has no webhook secret. Its route then does not exist."""

    async def receive(self, request: WebhookRequest) -> Received:
        """Verifies, then normalizes. Raises `Rejected`, or `NotNow` to have the platform deliver again."""


class BridgeHost(Protocol):
    """What a bridge may ask of ingress. Its methods raise once Redis is away or the lease is lost."""

    position: str
    """What the last owner saved, or empty."""

    async def admit(self, *batch: Received) -> None:
        """Returns once the messages are stored. Acknowledge, or save a position past them, only then.

        Pass all that has arrived, in its order: one call shares its trips to Redis. If it raises, some may be stored.
        """

    async def save(self, position: str) -> None: ...

    def connected(self) -> None:
        """Reports that the connection stands."""


@runtime_checkable
class Bridge(Protocol):
    needs_bridge: bool

    async def bridge(self, host: BridgeHost) -> None:
        """Holds one connection until it ends. Ingress runs it in one replica at a time, and again when it returns.

        After an exception ingress backs off: for `NotNow.wait_ms` at least, and for long on `CredentialsRefused`.
        """


@dataclass(frozen=True, kw_only=True)
class ChannelPlugin:
    """All that Laneway needs to know of a platform."""

    id: str
    label: str
    """As envelopes show it."""
    settings: type[ChannelSettings]
    """The struct of `channels.<id>`, with the platform's defaults."""
    create: Callable[[str, Any, Http], Channel]
    """Takes the account's id, its settings and the HTTP client. Raises `ConfigError` if a secret is missing."""
    dialect: "Dialect"
    env: Mapping[str, str] = field(default_factory=dict)
    """Config key to environment variable, for running without a config file. The first one turns the channel on."""
    max_body_bytes: int = 1 << 20
    redelivers_for_ms: int = 0
    """How long the platform may send a message again. Dedupe keys last at least as long."""
    retries: frozenset[str] = frozenset({"rate_limit", "server", "connect"})
    """The causes of `NotNow` that are retried on the spot. The others park the outbox."""
    preview_mode: Literal["off", "partial", "block", "progress"] = "off"
    """The default of `streaming.mode`. Previews need `Edits`."""
    preview_gap_ms: int = 1000
    """The least time between two updates of a preview."""
    coalesce_min_chars: int | None = None
    """The default of `blockStreamingCoalesce.minChars`, for platforms where many short messages annoy."""
