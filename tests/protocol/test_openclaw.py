"""What a client written for OpenClaw's gateway sends, and relies on."""

import pytest

from tests.fleet import TOKEN
from tests.protocol.support import READ, connected, unique

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest.mark.parametrize(
    ("token", "asked", "granted"),
    [
        (TOKEN, ["operator.read"], "read"),
        (TOKEN, ["operator.write", "operator.read"], "send"),
        (TOKEN, ["operator.admin", "operator.pairing"], "admin"),
        (TOKEN, [], "admin"),
        (READ, ["operator.admin"], "read"),
    ],
)
async def test_a_client_gets_the_lesser_of_its_tokens_scope_and_what_it_asks_for(shared, token, asked, granted):
    async with connected(shared.ingress, token, scopes=asked) as peer:
        assert peer.hello["auth"]["scope"] == granted
        response = await peer.response(await peer.request("sessions.delete", {"key": unique()}))
        assert response["ok"] == (granted == "admin")


async def test_a_password_is_taken_for_the_token(shared):
    async with connected(shared.ingress, auth={"password": READ}) as peer:
        assert peer.hello["auth"]["scopes"] == ["operator.read"]


async def test_health_and_status_name_the_channels(shared):
    async with connected(shared.ingress) as peer:
        assert (await peer.call("health"))["channelLabels"] == {"telegram": "Telegram", "whatsapp": "WhatsApp"}
        status = await peer.call("status")
        assert "Telegram: telegram/default" in status["channelSummary"]
        assert status["sessions"]["count"] == (await peer.call("sessions.list"))["total"]


async def test_a_send_takes_a_prefixed_address_and_answers_with_the_messages_id(shared):
    async with connected(shared.ingress) as peer:
        sent = await peer.call("send", {"to": "telegram:3001", "message": "Hi", "idempotencyKey": unique()})
        assert (sent["chatId"], sent["messageId"]) == ("3001", shared.telegram.bubbles("3001")[0].id)
        params = {"to": "telegram:group:-3002", "message": "Hi", "mediaUrls": [], "idempotencyKey": unique()}
        assert (await peer.call("send", params))["sessionKey"] == "agent:main:telegram:group:-3002"


@pytest.mark.parametrize("first", ["sessions.patch", "sessions.reset"])
async def test_a_session_is_set_up_before_its_first_message(shared, first):
    key = unique()
    async with connected(shared.ingress) as peer:
        opened = (await peer.call(first, {"key": key}))["entry"]
        await peer.call("sessions.patch", {"key": key, "label": key, "verboseLevel": "off", "sendPolicy": None})
        await peer.end(await peer.say(key, "hi"))
        [entry] = (await peer.call("sessions.list", {"label": key, "includeLastMessage": True}))["sessions"]
        assert (entry["sessionId"], entry["lastMessagePreview"]) == (opened["sessionId"], "You said: hi")


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"verboseLevel": "on"}, "`agent` events"),
        ({"sendPolicy": "deny"}, "`paused`"),
        ({"groupActivation": "always"}, "requireMention"),
        ({"key": "agent:nobody:main"}, "no agent"),
    ],
)
async def test_a_patch_that_cannot_hold_says_why_and_opens_no_session(shared, change, advice):
    params = {"key": unique()} | change
    async with connected(shared.ingress) as peer:
        assert advice in (await peer.refusal("sessions.patch", params))["message"]
        assert "no session" in (await peer.refusal("sessions.get", {"key": params["key"]}))["message"]


async def test_a_runs_agent_events_have_no_gap_and_their_deltas_make_the_whole_reply(shared):
    async with connected(shared.ingress) as peer:
        run_id = await peer.say(unique(), "steps")
        await peer.end(run_id)
        events = peer.seen("agent", runId=run_id)
        assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
        assert "".join(event["data"]["delta"] for event in events if event["stream"] == "assistant") == "Noon."
