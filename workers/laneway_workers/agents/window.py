"""The part of a transcript that a model is shown: as much as fits, in an order that both APIs accept."""

from collections.abc import Iterable
from zlib import crc32

from msgspec.structs import replace

from laneway.envelope import Attachment
from laneway.transcript import Message

BYTES_PER_TOKEN = 3
"""Only for fitting a prompt, never for usage. English takes about 4, and code and Chinese about 3."""
_FRAME_BYTES = 16  # what a template adds to each message
_SHORTEST_CLIP = 200
_OPENING = Message("user", "[The conversation so far follows.]")
_NO_RESULT = "The call was interrupted, and its outcome is unknown."


def byte_size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def size(message: Message) -> int:
    total = byte_size(message.body or message.text) + _FRAME_BYTES * (1 + 3 * len(message.attachments))
    for call in message.tool_calls:
        total += len(call.name) + byte_size(call.arguments) + _FRAME_BYTES
    return total


def with_attachments(text: str, attachments: Iterable[Attachment]) -> str:
    """Adds a line for each, such as `[Attached file: plan.pdf, application/pdf]`."""
    lines = [text] if text else []
    for attachment in attachments:
        details = " ".join(", ".join(filter(None, (attachment.name[:200], attachment.mime[:100]))).split())
        lines.append(f"[Attached {attachment.kind}: {details}]" if details else f"[Attached {attachment.kind}]")
    return "\n".join(lines)


def clip(text: str, max_bytes: int) -> str:
    """Keeps both ends, and says how much is missing between them."""
    if byte_size(text) <= max_bytes:
        return text
    data, half = text.encode(errors="replace"), max_bytes // 2 - 25
    head, tail = data[:half].decode(errors="ignore"), data[-half:].decode(errors="ignore")
    return f"{head}\n[{len(text) - len(head) - len(tail)} characters left out]\n{tail}"


def _shrunk(messages: list[Message], room: int) -> list[Message]:
    """Clips the longest texts to one length, so that all fit."""
    sizes = sorted(byte_size(message.body or message.text) for message in messages)
    room -= sum(map(size, messages)) - sum(sizes)
    for index, length in enumerate(sizes):
        share = room // (len(sizes) - index)
        if length > share:
            break
        room -= length
    share = max(share, _SHORTEST_CLIP)
    return [replace(message, text=clip(message.body or message.text, share), body="") for message in messages]


def _surely_fit(messages: list[Message], room: int) -> bool:
    """The usual case, seen without encoding any text: no character takes more than four bytes."""
    most = [size(m) if m.tool_calls or m.attachments else 4 * len(m.body or m.text) + _FRAME_BYTES for m in messages]
    return sum(most) <= room


def _tail(history: list[Message], room: int, *, is_cut: bool) -> list[Message]:
    start = 0 if _surely_fit(history, room) else len(history)
    while start and (room := room - size(history[start - 1])) >= 0:
        start -= 1
    if not start and not is_cut:
        return history
    openings = [index for index in range(start, len(history)) if history[index].role == "user"]
    if not openings:
        return history[start:]
    # A window that moved with every turn would never hit the provider's prompt cache. Of the oldest quarter, the
    # same message wins this draw for many turns in a row, on every worker.
    oldest = openings[: len(openings) // 4 + 1]
    return history[min(oldest, key=lambda index: crc32(b"%d" % history[index].timestamp_ms)) :]


def _append_valid(valid: list[Message], messages: list[Message], *, with_tools: bool) -> None:
    """Pairs each call with a result, drops what is empty or orphaned, and joins neighbours of one role."""
    unanswered: list[str] = []
    for message in messages:
        if message.role == "tool":
            if message.tool_call_id in unanswered:
                unanswered.remove(message.tool_call_id)
                valid.append(message)
            continue
        if unanswered:
            valid += _interrupted(unanswered)
            unanswered = []
        text = message.body or message.text
        if message.attachments:
            text = with_attachments(text, message.attachments)
            message = Message(message.role, text)
        if message.tool_calls and with_tools:
            unanswered = [call.id for call in message.tool_calls]
        elif not text or text.isspace():
            continue
        elif message.tool_calls:  # an API may refuse calls in a request that offers no tools
            message = Message("assistant", text)
        if valid and valid[-1].role == message.role:
            before = valid.pop()
            message = replace(message, text=f"{before.body or before.text}\n\n{text}", body="")
        elif not valid and message.role == "assistant":
            valid.append(_OPENING)
        valid.append(message)
    if unanswered:
        valid += _interrupted(unanswered)


def _interrupted(call_ids: list[str]) -> list[Message]:
    return [Message("tool", _NO_RESULT, tool_call_id=call_id, is_error=True) for call_id in call_ids]


def window(
    history: list[Message], turn: list[Message], room: int, *, is_cut: bool, with_tools: bool
) -> tuple[list[Message], int]:
    """The messages that fit in `room` bytes, and the index of the one in which the turn begins.

    The turn opens with a user's message and is always there. `is_cut` says that `history` lacks older messages.
    """
    needed = sum(map(size, turn))
    if needed > room:
        history, turn = [], _shrunk(turn, room)
    valid: list[Message] = []
    if history:
        _append_valid(valid, _tail(history, room - needed, is_cut=is_cut), with_tools=with_tools)
    current = len(valid) - (bool(valid) and valid[-1].role == "user")
    _append_valid(valid, turn, with_tools=True)
    return valid, current
