"""Long polling, for a bot that has no public address."""

from typing import Any

import msgspec

from laneway.channels.base import BridgeHost
from laneway.channels.outcomes import NotNow, Refused
from laneway.channels.telegram.api import WEBHOOK_SET, Api
from laneway.channels.telegram.inbound import UNREADABLE, Reader
from laneway.channels.telegram.updates import KINDS, Update
from laneway.log import get_logger

log = get_logger()

_WAIT_S = 25


async def poll(api: Api, reader: Reader, host: BridgeHost) -> None:
    """Asking for an offset makes Telegram forget what lies before it, so it moves only after admission."""
    bot, _, saved = host.position.partition(":")
    offset = int(saved) if bot == str(api.bot_id) else 0  # another bot's offset would discard this one's updates
    updates = await _first_updates(api, offset)
    host.connected()
    while True:
        for raw in updates:
            try:
                received = await reader.read(msgspec.convert(raw, Update))
            except msgspec.ValidationError:
                received = UNREADABLE
            await host.admit(received)
            offset = raw["update_id"] + 1
        if updates:
            await host.save(f"{api.bot_id}:{offset}")
        updates = await _updates(api, offset, _WAIT_S)


async def _first_updates(api: Api, offset: int) -> list[dict[str, Any]]:
    try:
        return await _updates(api, offset, 0)
    except Refused:
        log.warning("Removing the bot's Telegram webhook in order to poll, since no webhookSecret is set")
        await api.ask("deleteWebhook", bool)
        return await _updates(api, offset, 0)


async def _updates(api: Api, offset: int, wait_s: int) -> list[dict[str, Any]]:
    """Raises `Refused` only where a webhook is in the way."""
    params = {"offset": offset, "timeout": wait_s, "allowed_updates": KINDS}
    try:
        return await api.ask("getUpdates", list[dict[str, Any]], params, timeout_s=wait_s + 10)
    except Refused as error:
        if error.code == WEBHOOK_SET:
            raise
        raise NotNow(f"{error}. Is another program using this bot's token?", cause="server", wait_ms=3000) from None
