"""Long polling, for a bot that has no public address."""

from typing import Any

import msgspec

from laneway.channels.base import UNREADABLE, BridgeHost, Received
from laneway.channels.outcomes import NotNow, Refused
from laneway.channels.telegram.api import Api
from laneway.channels.telegram.inbound import Reader
from laneway.channels.telegram.updates import KINDS, Update, WebhookInfo
from laneway.log import get_logger

log = get_logger()

_WAIT_S = 25


class Poller:
    def __init__(self, api: Api, reader: Reader) -> None:
        self._api, self._reader = api, reader
        self._way_is_clear = False

    async def clear_the_way(self) -> None:
        """Removes a webhook, but only at start: a later one is that of a newer replica, in a rolling deploy."""
        if not self._way_is_clear and (await self._api.ask("getWebhookInfo", WebhookInfo)).url:
            log.warning("Removing the bot's Telegram webhook in order to poll, since no webhookSecret is set")
            await self._api.ask("deleteWebhook", bool)
        self._way_is_clear = True

    async def run(self, host: BridgeHost) -> None:
        """Asking for an offset makes Telegram forget what lies before it, so it moves only after admission."""
        await self.clear_the_way()
        bot, _, saved = host.position.partition(":")
        offset = int(saved) if bot == str(self._api.bot_id) else 0  # another bot's would discard this one's updates
        updates = await self._updates(offset, 0)
        host.connected()
        while True:
            if updates:
                await host.admit(*[await self._read(raw) for raw in updates])
                offset = updates[-1]["update_id"] + 1
                await host.save(f"{self._api.bot_id}:{offset}")
            updates = await self._updates(offset, _WAIT_S)

    async def _read(self, raw: dict[str, Any]) -> Received:
        try:
            return await self._reader.read(msgspec.convert(raw, Update))
        except msgspec.ValidationError:
            return UNREADABLE

    async def _updates(self, offset: int, wait_s: int) -> list[dict[str, Any]]:
        params = {"offset": offset, "timeout": wait_s, "allowed_updates": KINDS}
        try:
            return await self._api.ask("getUpdates", list[dict[str, Any]], params, timeout_s=wait_s + 10)
        except Refused as error:  # 409
            raise NotNow(f"{error}. Is another program using this bot's token?", cause="server", wait_ms=3000) from None
