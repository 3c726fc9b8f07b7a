"""What is refused unless it was allowed, and whose words stay apart."""

from urllib.parse import quote

import aiohttp
import pytest

from laneway.config.schema import Redis
from laneway.errors import ConfigError
from laneway.store.pipe import connector
from laneway.testing import Script, TelegramSimulator
from tests.fleet import until


async def test_one_persons_words_reach_no_other_prompt(fleet, telegram, model, start, say, shown):
    async with TelegramSimulator() as other:
        await start({"channels": {"telegram": {"accounts": {"default": {}, "second": other.config()}}}})
        await say("my word is walnut"), await shown()
        await say("what is my word?", "1002"), await shown(chat="1002")
        assert await other.deliver(other.message("and here?"), fleet.url, "second") == 200
        await other.wait_for(lambda: other.texts("1001"))
        await say("again"), await shown(2)
    assert ["walnut" in str(run.body) for run in model.runs] == [True, False, False, True]


async def test_a_message_that_lands_as_a_turn_ends_is_never_stranded(fleet, telegram, model, start, say):
    model.script = lambda run: Script(" ".join(word for word in run.text.split() if word.startswith("m-")))
    await start(workers=2)
    words = [f"m-{number}" for number in range(60)]
    for number, word in enumerate(words):
        await say(word)
        if number % 3 == 2:  # nothing follows this one until it is answered
            await telegram.wait_for(lambda word=word: word in " ".join(telegram.texts("1001")).split())
    assert " ".join(telegram.texts("1001")).split() == words


async def test_the_webhook_takes_only_what_is_authentic_and_stalls_on_nothing(
    fleet, telegram, model, start, say, shown
):
    await start({"channels": {"telegram": {"dmPolicy": "allowlist", "allowFrom": [1001]}}})
    request, url = telegram.request_for(telegram.message("hi")), f"{fleet.url}/webhooks/telegram/default"

    async def post(body, headers=request.headers):
        async with aiohttp.request("POST", url, data=body, headers=headers) as response:
            return response.status

    assert await post(request.body, {"x-telegram-bot-api-secret-token": "guess"}) == await post(request.body, {}) == 401
    assert await post(b" " * (1 << 20) + request.body[:1]) == 413
    assert await post(b"{not json") == await post(b'{"update_id": 5, "poll": {}}') == 200
    await say("let me in", "666")
    assert await post(request.body.replace(b'"hi"', rb'"half \ud83c a pair"')) == 200
    assert "half \ufffd a pair" in (await shown())[0]
    await until(lambda: model.runs)
    assert len(model.runs) == 1 and not telegram.texts("666")
    for outcome in ("unreadable", "ignored", "refused", "queued"):
        assert await fleet.ingress.metric("laneway_admissions_total", outcome=outcome) == 1
    assert "Traceback" not in fleet.logs


async def test_ingress_does_not_start_without_its_secrets(fleet, telegram):
    await fleet.start_redis()
    unsigned = {key: value for key, value in telegram.config().items() if key != "webhookSecret"}
    fleet.configure(
        {"channels": {"telegram": unsigned | {"webhookUrl": "https://example.com/webhooks/telegram/default"}}}
    )
    status, _, error = await fleet.cli("ingress", "--port", "0", "--metrics-port", "0")
    assert status and "webhookSecret" in error

    fleet.config_path.write_text(f'{{redis: {{url: "{fleet.redis_url}"}}}}')
    process = fleet.spawn("ingress")
    await until(lambda: not process.alive)
    assert "gateway.auth.token" in process.log and "Traceback" not in process.log


@pytest.mark.parametrize("password", ["walnut/tree==", "1234/walnut", "walnut#tree", "walnut?tree"])
def test_a_redis_password_that_breaks_its_url_is_refused_and_not_quoted(password):
    with pytest.raises(ConfigError, match="percent-encode") as refusal:
        connector(Redis(url=f"redis://:{password}@127.0.0.1:6379/0"))
    assert "walnut" not in str(refusal.value)
    assert connector(Redis(url=f"redis://:{quote(password, safe='')}@127.0.0.1:6379/0"))().password == password
    assert connector(Redis(url="redis://127.0.0.1:6379/0?password=a@b"))().password == "a@b"
