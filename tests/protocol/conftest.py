import pytest_asyncio

from laneway.testing import TelegramSimulator
from laneway.testing.platforms.whatsapp import WhatsAppSimulator
from tests.fleet import Fleet
from tests.protocol.support import CONFIG


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def shared(tmp_path_factory):
    """One fleet for a module, with its platforms as `telegram` and `whatsapp`. Each test uses its own sessions."""
    async with (
        TelegramSimulator() as telegram,
        WhatsAppSimulator() as whatsapp,
        Fleet(tmp_path_factory.mktemp("fleet")) as fleet,
    ):
        fleet.telegram, fleet.whatsapp = telegram, whatsapp
        groups = {"groupPolicy": "open", "groups": {"*": {"requireMention": False}}}
        await fleet.start(CONFIG, {"channels": {"telegram": telegram.config(**groups), "whatsapp": whatsapp.config()}})
        yield fleet
