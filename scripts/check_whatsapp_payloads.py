#!/usr/bin/env python3
"""Checks that recorded WhatsApp webhooks are read rightly, signature and all.

    python scripts/check_whatsapp_payloads.py FILE...

Each file is a JSON object of named webhook bodies, like tests/data/updates/message.json and message_status.json in
github.com/david-lev/pywa. What is expected of a body is worked out from its own fields, apart from the channel's code.
"""

import asyncio
import hmac
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from laneway.channels.base import Received, WebhookRequest
from laneway.channels.whatsapp.plugin import WhatsApp
from laneway.channels.whatsapp.settings import WhatsAppSettings
from laneway.envelope import Inbound
from laneway.http import Http

SECRET = "secret"
MEDIA = {"image": "image", "sticker": "image", "audio": "audio", "video": "video", "document": "file"}
SHOWN_KEYS = {"latitude", "longitude", "name", "address", "formatted_name", "phone", "product_retailer_id", "title"}

Comparison = tuple[str, object, object]


def shown_facts(value: Any) -> Iterator[str]:
    """What a reader must be able to find in the text of a location, a contact, an order or a choice."""
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(inner, dict | list):
            yield from shown_facts(inner)
        elif key in SHOWN_KEYS:
            yield str(inner)


def compare_message(raw: dict[str, Any], contact: dict[str, Any], got: Inbound) -> Iterator[Comparison]:
    kind, person = raw["type"], contact.get("user_id", raw.get("from"))
    content = raw[kind]
    yield "id and time", (got.message_id, got.timestamp_ms), (raw["id"], int(raw["timestamp"]) * 1000)
    yield "sender", (got.sender.id, got.sender.name), (person, contact["profile"]["name"])
    yield "chat", got.target.chat, raw.get("group_id", person)
    yield "quote", got.quote and got.quote.message_id, raw.get("context", {}).get("id")
    if "from" in raw:
        yield "number", got.sender.username, f"+{raw['from']}"
    files = [(MEDIA[kind], content["id"], content.get("filename", ""))] if kind in MEDIA else []
    yield "attachments", [(file.kind, file.ref, file.name) for file in got.attachments], files
    if kind == "text" or kind in MEDIA:
        yield "text", got.text, content.get("body") or content.get("caption", "")
    else:
        yield "facts missing from the text", [fact for fact in shown_facts(content) if fact not in got.text], []


def compare(value: dict[str, Any], got: Received) -> Iterator[Comparison]:
    messages, statuses = value.get("messages", []), value.get("statuses", [])
    written = [raw for raw in messages if raw["type"] in raw and raw["type"] not in ("reaction", "unsupported")]
    failed = [raw for raw in statuses if raw["status"] == "failed"]
    ignored = len(messages) + len(statuses) - len(written) - len(failed)
    counts = len(got.messages), len(got.failures), got.ignored, got.unreadable
    yield "messages, failures, ignored, unreadable", counts, (len(written), len(failed), ignored, 0)
    for raw, message in zip(written, got.messages, strict=False):
        yield from compare_message(raw, value["contacts"][0], message)
    for raw, failure in zip(failed, got.failures, strict=False):
        yield "failed id", failure.message_id, raw["id"]
        yield "codes missing", [e["code"] for e in raw["errors"] if str(e["code"]) not in failure.detail], []


async def problems(payload: dict[str, Any]) -> list[str]:
    (entry,) = payload["entry"]
    (change,) = entry["changes"]
    number_id, body = change["value"]["metadata"]["phone_number_id"], json.dumps(payload).encode()
    settings = WhatsAppSettings(access_token="unused", phone_number_id=number_id, app_secret=SECRET, verify_token="-")
    headers = {"x-hub-signature-256": "sha256=" + hmac.digest(SECRET.encode(), body, "sha256").hex()}
    received = await WhatsApp("default", settings, Http()).receive(WebhookRequest("POST", headers, "", body))
    comparisons = compare(change["value"], received)
    return [f"{what}: expected {expected!r}, got {got!r}" for what, got, expected in comparisons if got != expected]


def main(paths: list[str]) -> int:
    if not paths:
        sys.exit(__doc__)
    results = []
    for path in map(Path, paths):
        for name, payload in json.loads(path.read_bytes()).items():
            found = asyncio.run(problems(payload))
            results.append(not found)
            for problem in found:
                print(f"{path.name}: {name}: {problem}")
    print(f"{sum(results)} of {len(results)} payloads were read rightly.")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
