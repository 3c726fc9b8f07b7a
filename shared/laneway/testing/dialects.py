"""Reads a rendered message the way its platform does, sharing no code with the renderers.

`read_<channel>` reads the markup, and `show` also checks the limits. They give what people would see, and raise
`Unreadable` where the platform would refuse the message, drop part of it, or ping a crowd. Zero-width spaces and word
joiners show nothing, so they are left out.
"""

import html
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from laneway.outgoing import Rendered, StyleRange


class Unreadable(ValueError):
    """The platform would refuse this message, or show it wrongly."""


class Entity(NamedTuple):
    kind: str
    """As the IR names it."""
    text: str
    value: str = ""
    """A link's target or a code block's language."""


@dataclass
class Shown:
    text: str = ""
    entities: list[Entity] = field(default_factory=list)
    """In the order in which they end."""

    def write(self, text: str) -> None:
        self.text += text.replace("\u200b", "").replace("\u2060", "")

    def mark(self, kind: str, start: int, value: str = "") -> None:
        self.entities.append(Entity(kind, self.text[start:], value))


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise Unreadable(problem)


_HTML_TOKEN = re.compile(r'<(/?)([a-z-]+)((?: [a-z-]+(?:="[^"<>]*")?)*)>|&(?:lt|gt|amp|quot|#\d+);|[^<>&]+|(.)')
_HTML_KINDS = {
    **dict.fromkeys(("b", "strong"), "bold"),
    **dict.fromkeys(("i", "em"), "italic"),
    **dict.fromkeys(("u", "ins"), "underline"),
    **dict.fromkeys(("s", "strike", "del"), "strikethrough"),
} | {"a": "link", "code": "code", "pre": "code_block", "blockquote": "blockquote", "tg-spoiler": "spoiler"}


def _within(text: str, length: int, limit: int) -> str:
    _require(length <= limit, f"message is too long: {length} of {limit}")
    return text


def _telegram(message: Rendered) -> Shown:
    source = _within(message.text, len(message.text.encode()), 32768)
    shown = Shown(source) if message.plain == source else read_telegram(source)
    _within(source, max(len(shown.text), len(message.plain)), 4096)
    _require(len(shown.entities) <= 100, "entities past the 100th are dropped")
    _require(sum(len(entity.value.encode()) + 16 for entity in shown.entities) <= 9500, "ENTITIES_TOO_LONG")
    return shown


def read_telegram(source: str) -> Shown:
    """With `parse_mode` HTML."""
    shown, language = Shown(), ""
    stack: list[tuple[str, int, str]] = []
    for token in _HTML_TOKEN.finditer(source):
        closing, name, attributes, stray = token.groups()
        around = [tag for tag, _, _ in stack]
        _require(not stray, f"unescaped {stray!r} at offset {token.start()}")
        if not name:
            shown.write(html.unescape(token[0]))
        elif closing:
            _require(around[-1:] == [name], f'Unmatched end tag "{name}"')
            _, start, value = stack.pop()
            if around[-2:] == ["pre", "code"]:
                language = value.removeprefix("language-")
            else:
                shown.mark(_HTML_KINDS[name], start, language if name == "pre" else value)
                language = ""
        else:
            _require(name in _HTML_KINDS, f'Unsupported start tag "{name}"')
            _require("code" not in around and ("pre" not in around or name == "code"), "code cannot hold entities")
            _require(name not in ("a", "blockquote") or name not in around, f"<{name}> cannot nest")
            stack.append((name, len(shown.text), html.unescape(attributes.partition('"')[2].removesuffix('"'))))
    _require(not stack, "Can't find end tag")
    return shown


class _Rule(NamedTuple):
    kind: str
    pattern: re.Pattern[str]
    """With the groups `text` and, where there is one, `value`."""
    nests: bool


def _rules(*rules: tuple[str, str, bool]) -> list[_Rule]:
    return [_Rule(kind, re.compile(pattern, re.MULTILINE), nests) for kind, pattern, nests in rules]


_ORDINARY = re.compile(r"(?:(?!https?://)[^\W_])+|[\s\S]")


def _scan(source: str, rules: list[_Rule], shown: Shown, decode: Callable[[str], str] = str) -> Shown:
    """At each place the longest match wins, as in Discord's parser. What no rule matches is text."""
    at = 0
    while at < len(source):
        matches = [(found, rule) for rule in rules if (found := rule.pattern.match(source, at))]
        if not matches:
            ordinary = _ORDINARY.match(source, at)
            assert ordinary
            shown.write(ordinary[0])
            at = ordinary.end()
            continue
        found, rule = max(matches, key=lambda match: match[0].end())
        _require(rule.kind != "crowd", f"{found[0]} would ping everyone")
        _require(rule.kind != "stray", f"unescaped {found[0]!r} at offset {at}")
        start = len(shown.text)
        if rule.nests:
            within_line = source[:at].rpartition("\n")[2].strip()
            barred = (rule.kind, "blockquote", *(("heading", "list") if within_line else ()))
            _scan(found["text"], [inner for inner in rules if inner.kind not in barred], shown, decode)
        else:
            shown.write(decode(found["text"]))
        if rule.kind:
            value = found.groupdict().get("value") or (found["text"] if rule.kind == "link" else "")
            shown.mark(rule.kind, start, decode(value))
        at = found.end()
    return shown


_DISCORD = _rules(
    ("", r"\\(?P<text>[^0-9A-Za-z\s])", False),
    ("", r"""(?P<text>https?://[^\s<]+[^<.,:;"')\]\s])""", False),
    ("code_block", r"```(?:(?P<value>[\w+#.-]+)\n|\n)?(?P<text>[\s\S]+?)```", False),
    ("code", r"`(?P<text>[^`]+)`(?!`)", False),
    ("code", r"`` ?(?P<text>[\s\S]+?) ?``(?!`)", False),
    ("italic", r"\*(?=\S)(?P<text>(?:\*\*|\\[\s\S]|\s+(?:\\[\s\S]|[^\s*\\]|\*\*)|[^\s*\\])+?)\*(?!\*)", True),
    ("italic", r"_(?P<text>(?:__|\\[\s\S]|[^\\_])+?)_(?![0-9A-Za-z_])", True),
    ("bold", r"\*\*(?P<text>(?:\\[\s\S]|[^\\])+?)\*\*(?!\*)", True),
    ("underline", r"__(?P<text>(?:\\[\s\S]|[^\\])+?)__(?!_)", True),
    ("strikethrough", r"~~(?P<text>(?:\\[\s\S]|[^\\])+?)~~", True),
    ("spoiler", r"\|\|(?P<text>[\s\S]+?)\|\|", True),
    ("link", r"\[(?P<text>(?:\\.|[^\[\]\\])+)\]\((?P<value>(?i:https?)://[^\s()]+)\)", True),
    ("blockquote", r"^ *> (?P<text>.*)", True),
    ("heading", r"^ *(?:#{1,3}|-#) (?P<text>.+)", True),
    ("list", r"^ *[-*] (?P<text>.+)", True),
    ("crowd", r"@(?:everyone|here)|<@&\d+>", False),
)  # fmt: skip


def read_discord(source: str) -> Shown:
    return _scan(source, _DISCORD, Shown())


def _word_style(kind: str, mark: str) -> tuple[str, str, bool]:
    """A marker counts at the edge of a word, touching its text. The word joiner is part of a word."""
    mark, letter = re.escape(mark), r"[^\W_]|\u2060"
    return kind, rf"(?<!{letter}){mark}(?![\s{mark}])(?P<text>.*?[^\s{mark}]){mark}(?!{letter})", True


_WORD_MARKUP = (
    ("code_block", r"```\n?(?P<text>[\s\S]+?)```", False),
    ("code", r"(?<!\u2060)`(?P<text>[^`\n]+)`", False),
    _word_style("bold", "*"),
    _word_style("italic", "_"),
    _word_style("strikethrough", "~"),
)
_WHATSAPP = _rules(*_WORD_MARKUP, ("blockquote", r"^> (?P<text>.*)", True), ("", r"(?P<text>https?://\S+)", False))
_SLACK = _rules(
    *_WORD_MARKUP,
    ("blockquote", r"^> ?(?P<text>.*)", True),
    ("", r"(?P<text>&(?:amp|lt|gt);|https?://[^\s<>]+)", False),
    ("link", r"<(?P<value>(?i:https?://|mailto:|tel:)[^\s<>|]+)\|(?P<text>[^<>\n]+)>", True),
    ("link", r"<(?P<text>(?i:https?://|mailto:|tel:)[^\s<>|]+)>", False),
    ("mention", r"(?P<text><[@#][^<>\n]+>)", False),
    ("crowd", r"<![^>]*>", False),
    ("stray", r"[<>&]", False),
)


def read_slack(source: str) -> Shown:
    _require("<!" not in source, "<!...> would ping everyone, even in code")

    def decode(text: str) -> str:
        return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")

    return _scan(source, _SLACK, Shown(), decode)


def read_whatsapp(source: str) -> Shown:
    return _scan(source, _WHATSAPP, Shown())


_SIGNAL_KINDS = {style.upper(): style for style in ("bold", "italic", "strikethrough", "spoiler")} | {
    "MONOSPACE": "code"
}


def read_signal(text: str, styles: Iterable[StyleRange] = ()) -> Shown:
    shown, units = Shown(text), text.encode("utf-16-le")
    for style in styles:
        start, end = 2 * style.start, 2 * (style.start + style.length)
        _require(style.style in _SIGNAL_KINDS and 0 <= start < end <= len(units), f"bad style: {style}")
        try:
            shown.entities.append(Entity(_SIGNAL_KINDS[style.style], units[start:end].decode("utf-16-le")))
        except UnicodeDecodeError:
            raise Unreadable(f"{style} splits a surrogate pair") from None
    return shown


_READERS: dict[str, Callable[[Rendered], Shown]] = {
    "telegram": _telegram,
    "discord": lambda message: read_discord(_within(message.text, len(message.text), 2000)),
    "slack": lambda message: read_slack(_within(message.text, len(message.text.encode()), 4000)),
    "whatsapp": lambda message: read_whatsapp(_within(message.text, len(message.text), 4096)),
    "signal": lambda message: read_signal(_within(message.text, len(message.text.encode()), 2000), message.styles),
}


def show(channel: str, message: Rendered) -> Shown:
    """Reads the markup, and holds the message to the platform's limits."""
    shown = _READERS[channel](message)
    _require(shown.text.strip(), "message text is empty")
    return shown
