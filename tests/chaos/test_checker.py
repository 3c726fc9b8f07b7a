"""The checker finds what is planted in a clean record, and lets through only what the guarantees allow."""

import pytest

from tests.chaos.census import leftovers
from tests.chaos.checker import Answer, Chat, Letter, Outage, Seen, check

TWICE = "Sent twice with no response, so it may have arrived or not."


@pytest.fixture
def chat():
    first, lost, second = (
        Answer(["m1"], ["a1", "a2"], ""),
        Answer(["m2", "m3"], ["b1 and more"], "a1\n\na2"),
        Answer(["m2", "m3"], ["c1"], "a1\n\na2"),
    )
    return Chat(
        "telegram",
        "1",
        acknowledged=["m1", "m2", "m3"],
        answers=[first, lost, second],
        bubbles=[Seen("a1", 10), Seen("a2", 20), Seen("c1", 30)],
        transcript=[("user", "m1"), ("assistant", first.text), ("user", "m2"), ("user", "m3"), ("assistant", "c1")],
    )


def problems(chat, *outages, counted=0):
    return " | ".join(check([chat], outages, {"telegram": counted}).problems)


def test_a_clean_record_passes(chat):
    assert problems(chat) == ""


@pytest.mark.parametrize(
    ("plant", "found"),
    [
        (lambda chat: chat.acknowledged.append("m4"), "never answered: ['m4']"),
        (lambda chat: chat.bubbles.pop(1), "never shown: ['a2']"),
        (lambda chat: chat.bubbles.append(Seen("c1", 31)), "no unknown outcome: 'c1'"),
        (lambda chat: chat.bubbles.append(Seen("b1 and more", 31)), "no unknown outcome: 'b1 and more'"),
        (lambda chat: chat.bubbles.append(Seen("Sorry.", 31)), "no run of the model said: 'Sorry.'"),
        (lambda chat: chat.bubbles.reverse(), "shown out of order"),
        (lambda chat: chat.acknowledged.reverse(), "answered twice or out of order"),
        (lambda chat: chat.transcript.extend(chat.transcript[:2]), "answered twice or out of order"),
        (lambda chat: chat.transcript.insert(1, ("assistant", "Sorry.")), "got what no run of the model said"),
        (lambda chat: chat.answers[2].asked.pop(), "is stored as that to"),
        (lambda chat: setattr(chat.answers[2], "after", ""), "overlapped the one before it"),
    ],
)
def test_a_planted_fault_is_found(chat, plant, found):
    plant(chat)
    assert found in problems(chat, counted=5)


def test_a_repeat_needs_a_cause_of_its_own_and_a_count(chat):
    chat.bubbles.append(Seen("a2", 35))
    assert problems(chat, Outage(19, 34), counted=1) == ""
    assert "1 possible duplicates, but 0 were counted" in problems(chat, Outage(19, 34))
    assert "no unknown outcome" in problems(chat, Outage(50, 55), counted=1)

    chat.bubbles.append(Seen("c1", 36))
    assert "no unknown outcome" in problems(chat, Outage(19, 34), counted=2)
    chat.unanswered.append(Seen("c1", 30))
    assert problems(chat, Outage(19, 34), counted=2) == ""


def test_a_count_that_a_lost_request_needs_does_not_cover_a_repeat(chat):
    chat.unanswered, chat.unsure = [Seen("a1", 9)], 1
    chat.bubbles.append(Seen("a2", 35))
    assert "2 possible duplicates, but 1 were counted" in problems(chat, Outage(19, 34), counted=1)
    assert problems(chat, Outage(19, 34), counted=2) == ""


def test_a_third_copy_is_never_allowed(chat):
    chat.bubbles += [Seen("c1", 31), Seen("c1", 32)]
    chat.unanswered += [Seen("c1", 30), Seen("c1", 31)]
    assert "shown 3 times" in problems(chat, counted=2)


def test_a_dead_letter_needs_two_unknown_outcomes(chat):
    chat.bubbles.pop()
    chat.dead.append(Letter("c1", TWICE, 29, 32))
    chat.unanswered.append(Seen("c1", 30))
    assert "a dead letter without" in problems(chat)
    assert problems(chat, Outage(30, 31)) == ""
    chat.dead[0].why = "Forbidden"
    assert "a dead letter without" in problems(chat, Outage(30, 31))


@pytest.mark.real_redis
async def test_stray_keys_and_leaked_slots_are_found(fleet):
    await fleet.start_redis()
    await fleet.redis.set("laneway:seen:a", 1, ex=600)
    assert await leftovers(fleet.redis) == []

    await fleet.redis.rpush("laneway:taken:s", "item")
    await fleet.redis.hset("laneway:leases", "laneway:turn:s", "token")
    await fleet.redis.hset("laneway:lanes", "main", 1)
    await fleet.redis.zadd("laneway:sessions", {"s": 1})
    await fleet.redis.hset("laneway:session:s", "phase", "running")
    assert await leftovers(fleet.redis) == [
        "1 stray keys of class taken",
        "a stray job: laneway:turn:s",
        "1 slots of lane main leaked",
        "the idle session s still has ['phase']",
    ]
