"""Link definitions (`[name]: target`), which CommonMark hides even where nothing else shows what they say."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from pyromark import Markdown

from laneway.markdown.literals import hide, mask

_PARSER = Markdown()
_INSIDE = r"(?:[^\[\]\\]|\\.){1,999}+"
_LABEL = re.compile(rf"\[({_INSIDE})\]")
_DEFINITION_START = re.compile(rf"\[(?<![\]\\]\[)(?={_INSIDE}\]:)")
_ADDRESS = re.compile(r"[/:#]|\.\w")
_SPECIAL = re.compile(r"[\\<>&]")


def link_targets(markdown: str) -> dict[str, str]:
    """What the text defines, by label."""
    found = _PARSER.reference_definitions(mask(markdown))
    return {_key(label): definition["dest"] for label, definition in found.items()}


def with_targets(markdown: str, targets: Mapping[str, str]) -> str:
    """The text after a definition for each of its labels for which `targets` has an address."""
    used = {key for label in _LABEL.findall(markdown) if _ADDRESS.search(targets.get(key := _key(label), ""))}
    lines = ["[{}]: <{}>\n\n".format(key, _SPECIAL.sub(r"\\\g<0>", targets[key])) for key in used]
    return "".join(lines) + markdown


def keep_definitions(markdown: str) -> str:
    """Has the definitions shown as they were written if one is unused: a list of sources, or `[Error]: timeout`."""
    targets = link_targets(markdown)
    if not targets or set(_used_labels(markdown)).issuperset(targets):
        return markdown
    return with_targets(_DEFINITION_START.sub(hide("["), markdown), targets)


def _used_labels(markdown: str) -> Iterator[str]:
    events: Iterator[Any] = _PARSER.events(markdown)
    for event in events:
        tag = isinstance(event, dict) and event.get("Start")
        link = isinstance(tag, dict) and tag.get("Link", tag.get("Image"))
        if link and _ADDRESS.search(link["dest_url"]):  # `[Ann]: hi` is no target for the next `[Ann]`
            yield _key(link["id"])


def _key(label: str) -> str:
    return " ".join(label.split()).casefold()
