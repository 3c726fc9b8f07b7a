"""Methods that show the fleet, its usage, and what a reply would look like."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from laneway.protocol.base import Empty, Method, Name, Shape


class LaneStatus(Shape):
    """`running` counts the slots taken, `waiting` the sessions that wait for one, and `turns` all that finished."""

    name: str
    size: int
    running: int
    waiting: int
    oldest_wait_ms: int
    turns: int


class QueueStatus(Shape):
    """Jobs that are due, and that no worker holds."""

    name: str
    due: int
    oldest_wait_ms: int


class WorkerStatus(Shape):
    id: str
    running: int
    slots: int
    started_at: int
    seen_at: int
    version: str
    draining: bool


class BridgeStatus(Shape):
    """An account's standing connection. It is `down` while no ingress holds it."""

    channel: str
    account: str
    state: Literal["connecting", "connected", "failing", "down"]
    owner: str


class FleetStatus(Shape):
    """`ts` is the clock of Redis. `maxMemoryBytes` is 0 where there is no limit."""

    ts: int
    lanes: list[LaneStatus]
    queues: list[QueueStatus]
    workers: list[WorkerStatus]
    bridges: list[BridgeStatus]
    parked_outboxes: int
    dead_letters: int
    sessions: int
    memory_bytes: int
    max_memory_bytes: int
    totals: dict[str, int]


class AccountStatus(Shape):
    channel: str
    account: str
    label: str
    dm_policy: str


class AgentStatus(Shape):
    """`runs` is its handler, its model or `echo`. `label` is its emoji and name."""

    id: str
    lane: str
    runs: str
    label: str


class SessionCount(Shape):
    count: int


class StatusResult(Shape):
    """`channelSummary` has a line for each of `accounts`."""

    runtime_version: str
    default_agent_id: str
    agents: list[AgentStatus]
    accounts: list[AccountStatus]
    channel_summary: list[str]
    sessions: SessionCount
    fleet: FleetStatus


class QuotaWindow(Shape):
    label: str
    percent_left: float
    used_percent: float
    reset_at: int | None = None


class QuotaBalance(Shape):
    amount: float
    currency: str


class ProviderUsage(Shape):
    """`percentLeft` is that of the tightest window, `summary` all of it in words, and `raw` the provider's fields."""

    provider: str
    display_name: str
    updated_at: int
    summary: str
    windows: list[QuotaWindow]
    raw: dict[str, Any]
    percent_left: float | None = None
    balance: QuotaBalance | None = None
    error: str | None = None


class ModelUsage(Shape):
    """Tokens, and the cost in US dollars, across the fleet. What was never reported is absent."""

    provider: str
    model: str
    input: int | None = None
    output: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    cost: float | None = None


class UsageStatusResult(Shape):
    updated_at: int
    providers: list[ProviderUsage]
    models: list[ModelUsage]


class RenderPreviewParams(Shape):
    """Without `channels`, all that are installed. `limit` overrides `textChunkLimit`."""

    markdown: Annotated[str, Meta(max_length=100_000)]
    channels: Annotated[list[Name], Meta(max_length=32)] | None = None
    limit: Annotated[int, Meta(ge=20)] | None = None


class PreviewSpan(Shape):
    """In UTF-16 units. Spans nest and are sorted by start, the outer one first.

    `kind` is bold, italic, strikethrough, spoiler, blockquote, code, code_block, link, media or mention.
    `value` is a link's target, a code block's language or a mention's id.
    """

    start: int
    end: int
    kind: str
    value: str


class PreviewChunk(Shape):
    """`wire` is what the platform is sent, and `text` with `spans` what it shows. The last chunk's `cut` is empty."""

    wire: str
    text: str
    spans: list[PreviewSpan]
    cut: str


class ChannelPreview(Shape):
    channel: str
    label: str
    limit: int
    chunks: list[PreviewChunk]


class RenderPreviewResult(Shape):
    channels: list[ChannelPreview]


STATUS = Method("status", Empty, StatusResult, "read", "Agents, accounts, workers, lanes, queues and counters.")
USAGE_STATUS = Method("usage.status", Empty, UsageStatusResult, "read", "Quota left by provider, and tokens by model.")
RENDER_PREVIEW = Method(
    "render.preview", RenderPreviewParams, RenderPreviewResult, "read", "How each channel would chunk and show a reply."
)
