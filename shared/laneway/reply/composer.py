"""Turns Markdown and files into parts: the prefix, quoting, pauses, and taking the place of previews."""

import random
import re
from collections.abc import Callable, Mapping

from msgspec.structs import replace

from laneway.markdown.references import link_targets
from laneway.outgoing import Delete, Part, Rendered, Text, Upload
from laneway.reply.breaks import Survey
from laneway.reply.filter import CURRENT, Filter
from laneway.reply.previews import Slot
from laneway.reply.style import ReplyStyle, as_text

_OWN_LINE = re.compile(r"[\s>|]|#{1,6}\s|[-*+]\s|\d{1,9}[.)]\s|```|~~~|[-*_]{3,}\s|[^\n]{0,400}\|")


def reasoning_markdown(style: ReplyStyle, thoughts: str) -> str:
    """Reasoning as a quote. It is shown as it was written, since it is often cut off in the middle of markup."""
    lines = [f"**{style.notices.reasoning}**", *as_text(thoughts).strip().splitlines()]
    return "\n".join(f"> {line}" for line in lines)


class Composer:
    def __init__(
        self,
        style: ReplyStyle,
        tags: Filter,
        *,
        reply_to: str,
        batched: bool,
        prefix_values: Callable[[], Mapping[str, str]],
        begun: bool,
    ) -> None:
        self._style, self._tags, self._reply_to, self._prefix_values = style, tags, reply_to, prefix_values
        self._quotes = style.reply_to_mode in ("first", "all") or (style.reply_to_mode == "batched" and batched)
        self._tag_used = ""
        self.begun = begun
        """A part has been made, in this try or an earlier one."""
        self._has_text = begun
        self._targets: dict[str, str] = {}
        """Of the link definitions in earlier blocks, by label."""

    def dress(self, markdown: str) -> str:
        """Puts the prefix before the reply's first text."""
        if self._has_text or not self._style.prefix:
            return markdown
        prefix = self._style.fill_prefix(self._prefix_values).strip()
        if markdown.startswith(prefix):  # models copy it from the chat
            return markdown
        return prefix + ("\n\n" if _OWN_LINE.match(markdown) else " ") + markdown

    def quote(self, ahead: int = 0) -> str:
        """The message that the next part quotes, or the one so many after it."""
        tag, every = self._tags.quote, self._style.reply_to_mode == "all"
        if tag and (every or (tag != self._tag_used and not ahead)):
            return self._reply_to if tag == CURRENT else tag
        return self._reply_to if self._quotes and (every or not (self.begun or ahead)) else ""

    def messages(self, markdown: str, footer: str = "") -> list[Rendered]:
        """Empty if the Markdown shows nothing, whatever the prefix and the footer would add."""
        formatter, blocks = self._style.formatter, self._style.blocks
        if formatter is None or not markdown:
            return []
        dressed = self.dress(markdown)
        if footer:
            dressed = f"{dressed}\n{Survey(markdown).fence}\n\n{footer}"
        if dressed is not markdown and not (markdown[0].isalnum() or formatter.format(markdown)):
            return []
        messages = formatter.format(dressed, self._targets)
        if blocks and any(len(one.plain or one.text) > max(blocks.most, blocks.chunk.max_chars) for one in messages):
            messages = blocks.formatter.format(dressed, self._targets)
        if "]:" in markdown:
            for label, target in link_targets(markdown).items():
                self._targets.setdefault(label, target)
        self._has_text = self._has_text or bool(messages)
        return messages

    def parts(self, messages: list[Rendered], slots: list[Slot], upload: Upload | None = None) -> list[Part]:
        """Uses up all of `slots`."""
        parts: list[Part] = []
        used = 0
        for index, message in enumerate(messages):
            reply_to, delay_ms = self._next()
            # An edit cannot add a quote, and once a message is sent anew the later ones must come after it.
            if used == index < len(slots) and slots[used].reply_to in (None, reply_to) and not slots[used].doubted:
                # Also where it shows this already: only the edit finds out that the person has deleted it.
                parts.append(Text(message, slots[used].id, reply_to=reply_to))
                used += 1
            else:
                parts.append(Text(message, reply_to=reply_to, delay_ms=delay_ms))
        if upload:
            reply_to, delay_ms = self._next()
            parts.append(replace(upload, reply_to=reply_to, delay_ms=delay_ms))
        parts += [Delete(slot.id) for slot in slots[used:]]
        slots.clear()
        return parts

    def _next(self) -> tuple[str, int]:
        blocks = self._style.blocks
        placing = self.quote(), random.randint(*blocks.delay_ms) if blocks and self.begun else 0
        self.begun, self._tag_used = True, self._tags.quote
        return placing
