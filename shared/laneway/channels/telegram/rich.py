"""The words of a rich message, which comes as a tree of blocks and has no `text`."""

from typing import Any

_DEEPEST = 64
_MEDIA = ("photo", "video", "animation", "audio", "voice_note", "document", "map")


def words_of(node: Any, depth: int = 0) -> str:
    """Goes by the fields and not by `type`, so that a kind of block that Telegram adds still gives its text."""
    if isinstance(node, str):
        return node
    if depth > _DEEPEST or not isinstance(node, list | dict):
        return ""

    def each(nodes: Any) -> list[str]:
        return [words_of(child, depth + 1) for child in nodes] if isinstance(nodes, list) else []

    if isinstance(node, list):
        return "".join(each(node))
    label, summary, url, credit, caption = each([node.get(k) for k in ("label", "summary", "url", "credit", "caption")])
    text = "".join(each([node.get(key) for key in ("text", "expression", "alternative_text")]))
    if node.get("type") == "pre":
        text = f"```\n{text}\n```"
    elif node.get("type") in _MEDIA:
        text = f"[{node['type']}]"
    elif url and url != text:
        text = f"{text} ({url})"
    rows = [" | ".join(each(row)) for row in node["cells"]] if isinstance(node.get("cells"), list) else []
    lines = [summary, text, *each(node.get("blocks")), *each(node.get("items")), *rows, caption, credit]
    body = "\n".join(filter(None, lines))
    return f"{label} {body}" if label else body
