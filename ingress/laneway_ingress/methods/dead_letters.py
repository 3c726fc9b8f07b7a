"""Listing, retrying and dropping dead letters."""

from collections.abc import AsyncIterator
from functools import partial

from laneway.log import get_logger
from laneway.outgoing import Template, Text, Upload
from laneway.plugins import Plugins
from laneway.protocol import ProtocolError
from laneway.protocol.operations_messages import (
    DEAD_LETTERS_DROP,
    DEAD_LETTERS_LIST,
    DEAD_LETTERS_RETRY,
    DeadLetter,
    DeadLettersChoice,
    DeadLettersListParams,
    DeadLettersListResult,
    DeadLettersResult,
    SkippedLetter,
)
from laneway.store import dead_letters
from laneway.store.dead_letters import Letter
from laneway.store.outbox import NewerFormat
from laneway_ingress.gateway.call import Call

log = get_logger()

_EXCERPT_CHARS = 160
_REASONS = {
    "gone": "There is no such dead letter. It may have been retried or dropped already.",
    "outbox_full": "Its conversation's outbox is full (limits.outboxParts). Try again later.",
    "no_session": "Its session has been deleted. Drop it.",
    "receipt": "The platform had accepted this message, so its text is not kept. Send it anew, and drop this.",
    "newer": "A newer Laneway wrote it. Use that version.",
}


def _fits(letter: Letter, params: DeadLettersListParams | DeadLettersChoice) -> bool:
    return params.channel in (None, letter.target.channel) and params.session in (None, letter.session)


def _excerpt(letter: Letter) -> str:
    if letter.kind == "turn":
        return " ".join(envelope.message.text[:_EXCERPT_CHARS] for envelope in letter.envelopes())
    try:
        part = letter.parcel().part if letter.kind == "send" else None
    except NewerFormat:
        return ""
    if isinstance(part, Text):
        return part.message.plain or part.message.text
    return f"[{type(part).__name__.lower()}] {part.name}" if isinstance(part, Upload | Template) else ""


def _shown(letter: Letter) -> DeadLetter:
    target, excerpt = letter.target, _excerpt(letter)
    return DeadLetter(
        id=letter.id,
        at=int(letter.id.partition("-")[0]),
        kind=letter.kind,
        channel=target.channel,
        account=target.account,
        chat=target.chat,
        session=letter.session,
        cause=letter.detail,
        excerpt=excerpt[:_EXCERPT_CHARS] + "…" * (len(excerpt) > _EXCERPT_CHARS),
        retryable=letter.kind != "receipt",
    )


async def list_letters(call: Call, params: DeadLettersListParams) -> DeadLettersListResult:
    result = DeadLettersListResult([], await dead_letters.count(call.store))
    async for letter in dead_letters.newest_first(call.store, params.cursor):
        if _fits(letter, params):
            if len(result.letters) == params.limit:
                result.next_cursor = result.letters[-1].id
                break
            result.letters.append(_shown(letter))
    return result


async def _chosen(call: Call, params: DeadLettersChoice) -> AsyncIterator[tuple[str, Letter | None]]:
    """Oldest first, so that the chunks of a reply are retried in their order."""
    if params.all:
        async for letter in dead_letters.oldest_first(call.store):
            yield letter.id, letter
    for letter_id in sorted(set(params.ids), key=lambda each: [int(number) for number in each.split("-")]):
        yield letter_id, await dead_letters.read(call.store, letter_id)


async def _settle(call: Call, params: DeadLettersChoice, *, retry: bool) -> DeadLettersResult:
    if params.all == bool(params.ids):
        raise ProtocolError("Give either the ids of dead letters, or all.")
    result = DeadLettersResult(0, [])
    async for letter_id, letter in _chosen(call, params):
        if letter is None:
            outcome = "gone"
        elif not _fits(letter, params):
            continue
        elif retry and letter.kind == "receipt":
            outcome = "receipt"
        else:
            try:
                outcome = await dead_letters.settle(call.store, letter, retry=retry)
            except NewerFormat:
                outcome = "newer"
        if outcome == "ok":
            result.done += 1
        else:
            result.skipped.append(SkippedLetter(letter_id, _REASONS[outcome]))
    log.info(f"dead letters were {'retried' if retry else 'dropped'}", count=result.done, caller=call.caller)
    return result


def register(plugins: Plugins) -> None:
    plugins.register_method(DEAD_LETTERS_LIST, list_letters)
    plugins.register_method(DEAD_LETTERS_RETRY, partial(_settle, retry=True))
    plugins.register_method(DEAD_LETTERS_DROP, partial(_settle, retry=False))
