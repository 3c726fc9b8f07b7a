import pytest

from laneway.config.messages import Notices

NOTICES = Notices()
MOODY = {"agents": {"list": [{"id": "main", "handler": "tests.guarantees.handlers:moody"}]}}


@pytest.fixture
def start(fleet, telegram, model):
    """Starts the fleet on the simulated Telegram and model, with previews off and no wait behind a run."""

    async def start(*configs, **counts):
        base = {
            "channels": {"telegram": telegram.config(streaming={"mode": "off"})},
            "messages": {"queue": {"debounceMs": 0}},
            "agents": {"defaults": {"maxConcurrent": 100}},
        }
        await fleet.start(model.config(), base, *configs, **counts)

    return start


@pytest.fixture
def say(fleet, telegram):
    async def say(text, sender="1001"):
        update = telegram.message(text, sender=sender)
        assert await telegram.deliver(update, fleet.url) == 200
        return update

    return say


@pytest.fixture
def shown(telegram):
    async def shown(count=1, chat="1001"):
        await telegram.wait_for(lambda: len(telegram.texts(chat)) >= count, 60)
        return telegram.texts(chat)

    return shown


def sends(telegram, chat="1001"):
    return [call for call in telegram.calls if call.action == "send" and call.chat == chat]
