"""Turns a reply into the messages of one account: parse, transform, chunk, render."""

from collections.abc import Mapping, Sequence
from typing import Literal

from laneway.codec import mend
from laneway.markdown.chunker import Chunker
from laneway.markdown.dialect import Dialect, Transform
from laneway.markdown.ir import BLANK, IR, Span
from laneway.markdown.measures import Measure
from laneway.markdown.parser import clean, parse
from laneway.markdown.plain import spell_out_links
from laneway.markdown.tables import Tables
from laneway.outgoing import Rendered

_MAX_OVERHEAD = 0.75
"""The share of a message that one link's or fence's markup may take. Above it, too little room is left for text."""


class Formatter:
    def __init__(
        self,
        dialect: Dialect,
        *,
        limit: int | None = None,
        chunk_mode: Literal["length", "newline"] = "length",
        max_lines: int | None = None,
        tables: Tables | None = None,
        measure: Measure | None = None,
        transforms: Sequence[Transform] = (),
    ) -> None:
        """`measure` replaces the unit of `limit`. The platform's own limit holds all the same, in its own unit."""
        self.dialect = dialect
        self.limit = min(limit or dialect.limit, dialect.hard_limit)
        self.max_lines = max_lines or dialect.max_lines
        self.tables = tables or dialect.tables
        self._measure = measure
        self._platform_limit = dialect.hard_limit if measure else self.limit
        self._paragraphs = chunk_mode == "newline"
        self._transforms = transforms

    def format(self, markdown: str, targets: Mapping[str, str] | None = None) -> list[Rendered]:
        """The messages, in order. There are none only if the text is blank. `targets` are those of `parse`."""
        ir = self.parse(markdown, targets)
        return self._chunk(self.dialect.prepare(ir) if self.dialect.prepare else ir)

    def format_plain(self, text: str) -> list[Rendered]:
        """The same for text that is not Markdown, and is shown as it is."""
        return self._chunk(IR(clean(mend(text)).strip("\n").rstrip()))

    def parse(self, markdown: str, targets: Mapping[str, str] | None = None) -> IR:
        """The IR with this account's settings, after the plugins' transforms."""
        ir = parse(markdown, spoilers=self.dialect.spoilers, tables=self.tables, targets=targets)
        for transform in self._transforms:
            ir = transform(ir)
            ir = IR(ir.text.replace("\0", "\ufffd")).with_spans(ir.spans)
        return ir

    def _chunk(self, ir: IR) -> list[Rendered]:
        if len(ir.text) <= self._platform_limit and not self._paragraphs and ir.text.strip(BLANK):
            message, load = self._weigh(ir)
            if load <= 1:
                return [message]
        chunker = Chunker(
            self._lighten(ir),
            self._weigh,
            max_chars=self._platform_limit,
            max_spans=self.dialect.max_spans,
            max_lines=self.max_lines,
            paragraphs=self._paragraphs,
        )
        return list(chunker)

    def _weigh(self, ir: IR) -> tuple[Rendered, float]:
        dialect = self.dialect
        message = dialect.render(ir)
        counted = message.text if dialect.counts_markup else ir.text
        load = dialect.measure(counted) / self._platform_limit
        if self._measure:
            load = max(load, self._measure(counted) / self.limit)
        if self.max_lines:
            load = max(load, (counted.count("\n") + (not counted.endswith("\n"))) / self.max_lines)
        if dialect.max_spans and len(ir.spans) > dialect.max_spans:
            load = max(load, len(ir.spans) / dialect.max_spans)
        if dialect.strain and (strain := dialect.strain(ir, message)) > load:
            load = strain
        return message, load

    def _lighten(self, ir: IR) -> IR:
        """Spells out a link, or drops a fence's language, that is too heavy to be reopened in every chunk."""
        light = self.limit // 32  # even if every character is escaped
        heavy = {
            span.value
            for span in ir.spans
            if len(span.value) > light and self._weigh(IR("x", [Span(0, 1, span.kind, span.value)]))[1] > _MAX_OVERHEAD
        }
        if not heavy:
            return ir
        spans = [Span(s.start, s.end, s.kind) if s.kind == "code_block" and s.value in heavy else s for s in ir.spans]
        return spell_out_links(IR(ir.text, spans), lambda link: link.value in heavy)
