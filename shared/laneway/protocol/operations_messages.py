"""Methods about messages that got no reply: their traces, dead letters and pairing requests."""

from typing import Annotated, Literal

from msgspec import Meta

from laneway.protocol.base import Method, Name, Shape

LetterId = Annotated[str, Meta(pattern=r"^[1-9][0-9]{0,14}-[0-9]{1,15}$(?!\n)")]
JourneyStatus = Literal["answered", "waiting", "refused", "ignored", "failed"]


class TracesFindParams(Shape):
    """`query` is a sender, username, chat, session key or message id, or `channel:id`. Empty gives the latest."""

    query: Annotated[str, Meta(max_length=2048)] = ""
    limit: Annotated[int, Meta(ge=1, le=50)] = 5


class JourneyStep(Shape):
    """`kind` is received, overflowed, dropped, takeover, started, first_token, tool, turn, send or dead_letter."""

    at: int
    kind: str
    outcome: str
    text: str


class Journey(Shape):
    """What became of one message. `summary` says it in words, and `fix` what to do about it, if anything."""

    id: str
    at: int
    session: str
    channel: str
    account: str
    chat: str
    thread: str
    sender: str
    username: str
    message_id: str
    status: JourneyStatus
    summary: str
    fix: str
    steps: list[JourneyStep]


class TracesFindResult(Shape):
    """The newest first. If there is none, `hint` says what that can mean."""

    journeys: list[Journey]
    hint: str = ""


class DeadLetter(Shape):
    """A `send` that was given up, a `turn` that killed its process, or a platform's `receipt` of a failure."""

    id: str
    at: int
    kind: Literal["send", "turn", "receipt"]
    channel: str
    account: str
    chat: str
    session: str
    cause: str
    excerpt: str
    retryable: bool


class DeadLettersListParams(Shape):
    limit: Annotated[int, Meta(ge=1, le=500)] = 50
    cursor: LetterId | None = None
    channel: Name | None = None
    session: str | None = None


class DeadLettersListResult(Shape):
    """The newest first. `total` counts all dead letters, whatever the filter."""

    letters: list[DeadLetter]
    total: int
    next_cursor: str | None = None


class DeadLettersChoice(Shape):
    """Either `ids`, or `all`. `channel` and `session` narrow the choice."""

    ids: Annotated[list[LetterId], Meta(max_length=10_000)] = []  # noqa: RUF012 - msgspec copies it
    all: bool = False
    channel: Name | None = None
    session: str | None = None


class SkippedLetter(Shape):
    id: str
    reason: str


class DeadLettersResult(Shape):
    done: int
    skipped: list[SkippedLetter]


class PairingListParams(Shape):
    channel: Name | None = None


class PairedSender(Shape):
    channel: Name
    account: Name
    sender: Name


class PairingRequest(PairedSender):
    code: str
    name: str
    created_at: int
    expires_at: int


class PairingListResult(Shape):
    pending: list[PairingRequest]
    approved: list[PairedSender]


class PairingApproveParams(Shape):
    code: Name
    channel: Name | None = None


class PairingApproveResult(PairedSender):
    """`told` is whether a message that says so went into the person's outbox."""

    name: str
    told: bool


class PairingRevokeParams(Shape):
    """Without `account`, on all of the channel's accounts."""

    channel: Name
    sender: Name
    account: Name | None = None


class PairingChangeResult(Shape):
    changed: bool


TRACES_FIND = Method("traces.find", TracesFindParams, TracesFindResult, "read", "What became of recent messages.")
DEAD_LETTERS_LIST = Method(
    "deadLetters.list", DeadLettersListParams, DeadLettersListResult, "read", "A page of dead letters."
)
DEAD_LETTERS_RETRY = Method(
    "deadLetters.retry", DeadLettersChoice, DeadLettersResult, "admin", "Sends or runs dead letters again, in order."
)
DEAD_LETTERS_DROP = Method("deadLetters.drop", DeadLettersChoice, DeadLettersResult, "admin", "Deletes dead letters.")
PAIRING_LIST = Method(
    "pairing.list", PairingListParams, PairingListResult, "read", "Pending requests and approved senders."
)
PAIRING_APPROVE = Method(
    "pairing.approve", PairingApproveParams, PairingApproveResult, "admin", "Lets in the sender who has this code."
)
PAIRING_ADD = Method("pairing.add", PairedSender, PairingChangeResult, "admin", "Approves a sender without a code.")
PAIRING_REVOKE = Method(
    "pairing.revoke", PairingRevokeParams, PairingChangeResult, "admin", "Takes back an approval or a pending request."
)
