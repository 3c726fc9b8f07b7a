"""One reply, from an agent's events to the parts in the outbox."""

import asyncio
import hashlib
import mimetypes
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from laneway.agent import File, Reasoning, TextEnd, ToolStep
from laneway.codec import mend
from laneway.errors import LanewayError
from laneway.outgoing import Delete, Part, Rendered, Text, Upload
from laneway.reply.blocks import Blocks
from laneway.reply.breaks import reopening
from laneway.reply.composer import Composer, reasoning_markdown
from laneway.reply.draft import Draft
from laneway.reply.filter import Filter, whole_characters
from laneway.reply.outlet import Outlet
from laneway.reply.previews import Previews
from laneway.reply.rerun import Rerun
from laneway.reply.style import ReplyStyle
from laneway.reply.tail import Piece

_ABANDON_WAIT_S = 12.0  # past the timeout of a preview's request: only its answer gives the id that takes it back


class ReplyTooLong(LanewayError):
    """The text up to the limit is kept, and `finish` still works."""


def file_key(upload: Upload) -> str:
    """What a rerun knows a file by that an earlier try has posted."""
    return hashlib.sha256(upload.name.encode() + b"\0" + upload.data).hexdigest()[:16]


def notice_parts(style: ReplyStyle, markdown: str, reply_to: str = "") -> list[Part]:
    """Laneway's own words, or an operator's: formatted, but neither filtered nor prefixed. The first part quotes."""
    messages = style.formatter.format(mend(markdown)) if style.formatter else []
    return [Text(message, reply_to="" if index else reply_to) for index, message in enumerate(messages)]


class _Batch(NamedTuple):
    """What goes out in one post, in this order."""

    thoughts: str
    piece: Piece
    upload: Upload | None


class Reply:
    """Takes events through `feed`, and ends with one of `finish`, `abandon` and `cancel`.

    In a rerun, `said` is the visible text of the earlier tries, of which `delivered` characters are in the outbox.
    `previews` are the ids that still stand, and `files` the `file_key`s of the uploads in the outbox.
    """

    on_text: Callable[[str], None] | None = None
    """Called with each visible delta."""
    on_reasoning: Callable[[str], None] | None = None
    """Called with reasoning, from events and from tags, whether or not the person is shown it."""
    silent = False
    """After `finish`: the agent chose to say nothing."""
    empty = False
    """After `finish`: there is nothing to show, and that was not chosen."""

    def __init__(
        self,
        style: ReplyStyle,
        outlet: Outlet,
        *,
        reply_to: str,
        batched: bool,
        heartbeat: bool,
        reasoning: str,
        prefix_values: Callable[[], Mapping[str, str]],
        said: str = "",
        delivered: int = 0,
        previews: Sequence[str] = (),
        files: Sequence[str] = (),
    ) -> None:
        self._style, self._outlet, self._heartbeat = style, outlet, heartbeat
        self._room = style.max_chars
        self._unread: list[str] = []
        self._filter = Filter(style.silent_token)
        self._rerun = Rerun(said) if said else None
        self._posted_files = list(files)
        self._earlier = [said[:delivered]]
        self._stretch: list[str] = []
        """The visible text since the last file, or the last `TextEnd` where blocks are streamed."""
        self.delivered = delivered
        """How much of `text` has been posted."""
        self._reopen = reopening(said[:delivered]) if delivered else ""
        self._composer = Composer(
            style, self._filter, reply_to=reply_to, batched=batched, prefix_values=prefix_values, begun=delivered > 0
        )
        self._has_file = bool(files)
        self._batches: deque[_Batch] = deque()
        self._poster: asyncio.Task[None] | None = None
        self._failure: Exception | None = None
        # A heartbeat is judged only once it is complete.
        self._streams = style.formatter is not None and not heartbeat and (not style.blocks or style.blocks.streamed)
        self._blocks: Blocks | None = None
        self._draft: Draft | None = None
        if self._streams and style.blocks:
            self._blocks = Blocks(style.blocks, self._add_batch, self._filter.gap, self._reopen)
        elif self._streams and style.preview_mode != "off" and outlet.can_edit:
            self._draft = Draft(style, self._composer, self._reopen)
        self._previews = Previews(outlet, previews)
        self._reasoning = "off" if heartbeat else "on" if reasoning == "stream" and not self._draft else reasoning
        self._thoughts: list[str] = []
        self._half_pair = ""
        self._preview_due = False
        """`_view` will be called, and read all the deltas until then in one go."""
        if delivered < len(said):
            self._add_text(said[delivered:])

    @property
    def text(self) -> str:
        """All visible Markdown so far."""
        self._read()
        return "".join(self._earlier + self._stretch)

    def feed(self, event: str | Reasoning | ToolStep | File | TextEnd) -> None:
        """Never waits. Raises `ReplyTooLong`, and `LanewayError` for a file that is too large."""
        if isinstance(event, str):
            self._room = room = self._room - len(event)
            if room < 0:
                self._unread.append(event[:room])
                raise self._too_long()
            self._unread.append(event)
            if self._blocks or self.on_text or self.on_reasoning:
                self._read()
            elif self._draft and not self._preview_due:
                self._preview()
        elif isinstance(event, TextEnd):
            self._read(final=True)
            if self._blocks:
                self._close_stretch()
        elif isinstance(event, Reasoning):
            self._read()
            if self._reasoning == "on":  # only then is it kept
                self._room -= len(event.text)
                if self._room < 0:
                    raise self._too_long()
            thought, self._half_pair = whole_characters(self._half_pair + event.text)
            self._think(thought)
        elif isinstance(event, File):
            self._add_file(event)
        elif self._draft and event.phase == "start" and self._style.preview_mode == "progress":
            self._draft.tool(mend(event.name))
            self._preview()

    async def finish(self, footer: str = "") -> list[Part]:
        """Returns the parts that have not been posted. `footer` is Markdown for the end of the last message."""
        self._stop_streaming()
        self._read(final=True)
        last = self._blocks.flush() if self._blocks else None
        if running := self._running():
            await asyncio.wait(running)
        if self._failure:
            raise self._failure
        text = self.text
        acknowledged = self._heartbeat and self._filter.acknowledged and len(text) <= self._style.ack_max_chars
        self.silent = (acknowledged or (self._filter.silenced and not text)) and not self._has_file
        if self.silent:
            return self._deletes()
        parts = [part for batch in self._batches for part in self._compose(batch)]
        piece = self._take(last)
        messages = self._composer.messages(piece.markdown, footer)
        shows = messages or self._composer.begun if self._style.formatter else text
        self.empty = not (shows or self._has_file)
        if footer and not (messages or self.empty):
            messages = self._format(footer)
        if self._thoughts and not self.empty:
            messages = self._reasoning_messages("".join(self._thoughts)) + messages
        return parts + self._composer.parts(messages, self._previews.slots)

    async def abandon(self, wait_s: float = _ABANDON_WAIT_S) -> list[Part]:
        """Ends a reply that will not be complete, and returns the parts that take back its previews."""
        self._stop_streaming()
        try:
            if running := self._running():
                await asyncio.wait(running, timeout=wait_s)
        finally:
            self.cancel()
        return self._deletes()

    def cancel(self) -> None:
        """Stops everything at once."""
        self._stop_streaming()
        for task in self._running():
            task.cancel()

    def _too_long(self) -> ReplyTooLong:
        self._room = 0
        return ReplyTooLong(f"The reply passed {self._style.max_chars} characters. `limits.replyChars` sets that.")

    def _read(self, *, final: bool = False) -> None:
        if not (self._unread or final):
            return
        visible, thought = self._filter.feed("".join(self._unread), final=final)
        self._unread.clear()
        if thought:
            self._think(thought)
        if self._rerun:
            visible = self._rerun.new_part(visible, self._filter.lead)
        if visible or self._blocks:  # white space that is held back also puts off the blocks' pause
            self._add_text(visible)
        if visible and self.on_text:
            self.on_text(visible)

    def _add_text(self, text: str) -> None:
        if text:
            self._stretch.append(text)
        if self._blocks:
            self._blocks.add(text)
        elif self._draft and self._streams:
            self._draft.add(text)
            self._preview()

    def _think(self, text: str) -> None:
        if self.on_reasoning:
            self.on_reasoning(text)
        if self._reasoning == "on":
            self._thoughts.append(text)
        elif self._reasoning == "stream" and self._draft:
            self._draft.think(text)
            self._preview()

    def _add_file(self, file: File) -> None:
        if len(file.data) > self._style.max_file_mb * (1 << 20):
            raise LanewayError(
                f"A file of {len(file.data)} bytes is over {self._style.max_file_mb:g} MB. `mediaMaxMb` sets that."
            )
        self._read(final=True)
        self._has_file = True
        if self._style.formatter is None:
            return
        mime = file.mime or mimetypes.guess_type(file.name)[0] or "application/octet-stream"
        upload = Upload(mend(file.name), mime, file.data, mend(file.caption))
        if self._posted_files and (key := file_key(upload)) in self._posted_files:
            self._posted_files.remove(key)
        else:
            self._close_stretch(upload)

    def _close_stretch(self, upload: Upload | None = None) -> None:
        piece = self._take(self._blocks.flush() if self._blocks else None)
        if self._draft:
            self._previews.pause()
            self._draft, self._preview_due = Draft(self._style, self._composer), False
        if piece.source or upload:
            self._add_batch(piece, upload)

    def _take(self, last_block: Piece | None) -> Piece:
        """Ends the stretch, and returns what of it is in no batch yet."""
        source = "".join(self._stretch)
        piece = last_block or Piece(source, self._reopen)
        self._earlier.append(source)
        self._stretch.clear()
        self._reopen = ""
        return piece

    def _add_batch(self, piece: Piece, upload: Upload | None = None) -> None:
        self._batches.append(_Batch("".join(self._thoughts), piece, upload))
        self._thoughts.clear()
        if self._streams and not (self._poster or self._failure):
            self._poster = asyncio.create_task(self._post())

    def _format(self, markdown: str) -> list[Rendered]:
        return self._style.formatter.format(markdown) if self._style.formatter else []

    def _reasoning_messages(self, thoughts: str) -> list[Rendered]:
        return self._format(reasoning_markdown(self._style, thoughts)) if thoughts.strip() else []

    def _compose(self, batch: _Batch) -> list[Part]:
        messages = self._reasoning_messages(batch.thoughts) + self._composer.messages(batch.piece.markdown)
        return self._composer.parts(messages, self._previews.slots, batch.upload)

    async def _post(self) -> None:
        try:
            if self._previews.request:  # it may be about to give us the id of a preview
                await asyncio.wait([self._previews.request])
            while self._batches:
                batch = self._batches.popleft()
                standing = self._previews.slots.copy()
                try:
                    await self._outlet.post(self._compose(batch), batch.piece.source)
                except BaseException:
                    self._previews.slots[:] = standing
                    raise
                self.delivered += len(batch.piece.source)
        except Exception as error:
            self._failure = error
        finally:
            self._poster = None
        if self._stretch or self._unread:
            self._preview()

    def _preview(self) -> None:
        if self._draft and self._streams and not (self._poster or self._failure):
            self._preview_due = True
            self._previews.show(self._view, self._style.preview_gap_s)

    def _view(self, first: int) -> tuple[list[Rendered], bool, str]:
        assert self._draft
        self._read()
        self._preview_due = False
        messages, full = self._draft.view(first)
        return messages, full, self._composer.quote(len(self._previews.slots))

    def _stop_streaming(self) -> None:
        self._streams = False
        self._previews.pause()
        if self._blocks:
            self._blocks.stop()

    def _running(self) -> list[asyncio.Task[None]]:
        return [task for task in (self._poster, self._previews.request) if task]

    def _deletes(self) -> list[Part]:
        return [Delete(slot.id) for slot in self._previews.slots]
