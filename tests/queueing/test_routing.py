import itertools

import pytest

from laneway.clock import iso_utc, now_ms
from laneway.envelope import Sender
from laneway.routing import Router
from tests.queueing.desk import HOUR_MS, inbound, settings_with, texts

SCOPES = ["main", "per-peer", "per-channel-peer", "per-account-channel-peer"]


def router(**session):
    return Router(settings_with({"session": session}))


@pytest.mark.parametrize(
    ("scope", "fields", "key"),
    [
        ("main", {}, "agent:a:main"),
        ("per-peer", {}, "agent:a:direct:telegram%3a1"),
        ("per-channel-peer", {}, "agent:a:telegram:direct:1"),
        ("per-account-channel-peer", {"account": "work"}, "agent:a:telegram:work:direct:1"),
        ("main", {"group": "-1"}, "agent:a:telegram:group:-1"),
        ("main", {"group": "-1", "account": "work"}, "agent:a:telegram:work:group:-1"),
        ("main", {"group": "-1", "thread": "7", "thread_kind": "topic"}, "agent:a:telegram:group:-1:topic:7"),
        ("main", {"group": "C1", "thread": "1.2", "channel": "slack"}, "agent:a:slack:group:C1:thread:1.2"),
    ],
)
def test_session_keys(scope, fields, key):
    assert router(dmScope=scope).session_key("a", inbound(**fields)) == key


@pytest.mark.parametrize("scope", SCOPES)
def test_no_choice_of_ids_gives_two_conversations_one_key(scope):
    """Tries every combination of ids that spell parts of a key."""
    words = ["1", "a", "A", "group", "direct", "thread", "main", "1:thread:1", "1%3athread%3a1", "%00a", "telegram:1"]
    routes, owners = router(dmScope=scope, identityLinks={"a": ["slack:9"], "telegram:1": ["slack:8"]}), {}
    for channel, account, in_group, name, thread in itertools.product(
        ("telegram", "slack"), ("default", "group", "direct", "1"), (True, False), [*words, "8", "9"], ["", *words]
    ):
        message = inbound(sender=name, group=name if in_group else "", thread=thread, channel=channel, account=account)
        meant = (channel, account, in_group, name, thread)
        if not in_group and scope != "per-account-channel-peer":
            meant = "everyone" if scope == "main" else (channel, name, thread)
        assert owners.setdefault(routes.session_key("a", message), meant) == meant


def test_linked_identities_share_a_session_and_a_handle_links_nobody():
    routes = router(dmScope="per-peer", identityLinks={"alice": ["Telegram:1", "slack:U1", "slack:+1555", "slack:al"]})
    linked = [
        inbound(),
        inbound(sender="U1", channel="slack"),
        inbound(sender=Sender("U", "", "+1555"), channel="slack"),
    ]
    assert {routes.session_key("a", message) for message in linked} == {"agent:a:direct:alice"}
    assert "alice" not in routes.session_key("a", inbound(sender=Sender("U6", "alice", "al"), channel="slack"))


def test_the_most_specific_binding_wins_wherever_it_is_listed():
    matches = {
        "peer": {"peer": {"kind": "group", "id": "thread"}},
        "parent": {"peer": {"kind": "channel", "id": "room"}},
        "any-peer": {"peer": {"kind": "group", "id": "*"}},
        "roles": {"guildId": 5, "roles": [1, 2]},
        "guild": {"guildId": 5},
        "team": {"teamId": "T"},
        "account": {},
        "channel": {"accountId": "*"},
    }
    misses = [{"peer": {"kind": "direct", "id": "thread"}}, {"guildId": 5, "roles": [3]}, {"channel": "slack"}]
    message = inbound(group="thread", parent_chat="room", guild="5", roles=("2",), team="T")
    agents = [{"id": name, "default": name == "fallback"} for name in ("wrong", "fallback", *matches)]
    for first, expected in enumerate([*matches, "fallback"]):
        left = list(matches.items())[first:][::-1]
        pairs = [*(("wrong", match) for match in misses), *left, *(("wrong", match) for _, match in left)]
        bindings = [{"agentId": name, "match": {"channel": "telegram"} | match} for name, match in pairs]
        assert Router(settings_with({"agents": {"list": agents}, "bindings": bindings})).agent(message).id == expected


def test_a_binding_without_an_account_is_for_the_default_one():
    bindings = [{"agentId": "b", "match": {"channel": "telegram", "peer": {"kind": "direct", "id": 1}}}]
    routes = Router(settings_with({"agents": {"list": [{"id": "a"}, {"id": "b"}]}, "bindings": bindings}))
    assert [routes.agent(each).id for each in (inbound(), inbound(account="work"), inbound(sender="2"))] == list("baa")


@pytest.mark.parametrize(
    ("session", "idle_hours", "fresh"),
    [
        ({}, 10_000, False),
        ({"reset": {"mode": "idle", "idleMinutes": 120}}, 1, False),
        ({"reset": {"mode": "idle", "idleMinutes": 120}}, 3, True),
        ({"reset": {"mode": "idle", "idleMinutes": 6000}}, 48, False),
        ({"reset": {"mode": "daily", "idleMinutes": 6000}}, 26, True),
        ({"resetByType": {"direct": {"mode": "daily"}}}, 26, False),
        ({"resetByType": {"group": {"mode": "daily"}}}, 26, True),
    ],
)
async def test_a_reset_policy_starts_a_new_transcript_and_keeps_what_led_up_to_it(
    open_desk, session, idle_hours, fresh
):
    desk = open_desk({"session": session})
    await desk.write(group="-1", mentioned=True)
    [first] = await desk.run_all()
    desk.redis.hincrby(f"laneway:session:{first.session.key}", "updatedAt", -idle_hours * HOUR_MS)
    await desk.write("good morning", group="-1")
    await desk.write(group="-1", mentioned=True)
    [second] = await desk.run_all()
    assert (second.session.id != first.session.id, not second.history) == (fresh, fresh)
    assert [envelope.message.text for envelope in second.context] == ["good morning"]


def test_a_daily_reset_is_at_its_hour_in_the_users_zone():
    config = {"session": {"reset": {"atHour": 7}}, "agents": {"defaults": {"userTimezone": "Asia/Kolkata"}}}
    boundary_ms = Router(settings_with(config)).address("main", "key", inbound(), "seed").reset_before
    assert iso_utc(boundary_ms).endswith("T01:30:00.000Z")
    assert 0 <= now_ms() - boundary_ms < 25 * HOUR_MS


async def test_a_session_is_not_idle_while_it_runs(open_desk):
    desk = open_desk({"session": {"reset": {"mode": "idle", "idleMinutes": 1}}})
    await desk.write()
    lease, begun = await desk.begin()
    desk.redis.hincrby(f"laneway:session:{lease.subject}", "updatedAt", -HOUR_MS)
    await desk.write("still there?")
    await desk.commit(lease, begun)
    assert [(texts(turn), len(turn.history)) for turn in await desk.run_all()] == [(["still there?"], 1)]
