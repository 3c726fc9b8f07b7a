"""People who write, platforms that redeliver and fail, and a model that never says the same twice."""

import asyncio
import json
import random
import re
import time
from collections import Counter

from laneway.testing import Fault, Script
from laneway.testing.model_wire import text_of
from tests.chaos.checker import Answer, Chat, Letter, Seen

CHUNK_LIMIT = 200
_MESSAGE = re.compile(r"\bm(\d+)n\d+\b")
_NO_RESPONSE = ("reset_after_storing", "reset_before_storing", "hang_after_storing")
_WORDS = ("amber", "birch", "cedar", "delta", "ember", "fjord", "grove", "haven")


class Crowd:
    """Use it with `async with`. Each person writes on one platform, and one message only after the last is taken."""

    def __init__(self, platforms, model, *, people, seed=1, failure_share=0.0, unknown_share=0.0):
        self._platforms, self._people = platforms, people
        self._writing, self._answering, self._failing = (random.Random(f"{seed}{use}") for use in range(3))
        self._failure_share, self._unknown_share = failure_share, unknown_share
        self._refused_once = set()
        self._chats, self._last_tasks = {}, {}
        self._tasks = set()
        self.url = ""
        self.written = self.acknowledged = 0
        self.statuses = Counter()
        model.script = self._answer
        for platform in platforms:
            platform.fault = self._fault

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def config(self):
        return {"channels": {each.channel: each.config(textChunkLimit=CHUNK_LIMIT) for each in self._platforms}}

    async def write(self, messages, seconds):
        """Spreads messages over that time. It does not wait for their acknowledgement."""
        rng, began = self._writing, time.monotonic()
        for number in range(messages):
            await asyncio.sleep(began + number * seconds / messages - time.monotonic())
            person = rng.randrange(self._people)
            platform = self._platforms[person % len(self._platforms)]
            self.written += 1
            update = platform.message(f"m{person}n{self.written}", sender=str(10_000_000 + person))
            chat = self._chats.setdefault(person, Chat(platform.channel, update.chat))
            again_s = rng.choice([0, 0.05, 1]) if rng.random() < 0.1 and not platform.bridge else None
            delivery = self._deliver(platform, chat, update, self._last_tasks.get(person), again_s)
            self._last_tasks[person] = self.spawn(delivery)

    async def delivered(self):
        while self._tasks:
            await asyncio.gather(*self._tasks)

    def unanswered(self):
        """The acknowledged messages for which no run's answer has begun to show."""
        left = []
        for person, chat in self._chats.items():
            shown = set(self._platforms[person % len(self._platforms)].texts(chat.name))
            answered = {asked for answer in chat.answers if shown.intersection(answer.chunks) for asked in answer.asked}
            left += [message for message in chat.acknowledged if message not in answered]
        return left

    def unasked(self):
        """The acknowledged messages that the model has not been given."""
        asked = {message for chat in self._chats.values() for answer in chat.answers for message in answer.asked}
        return [message for chat in self._chats.values() for message in chat.acknowledged if message not in asked]

    async def evidence(self, redis):
        """The chats, with all that the platforms saw and that Redis holds of them."""
        chats = {(chat.channel, chat.name): chat for chat in self._chats.values()}
        for platform in self._platforms:
            for name in list(platform.chats):
                chats[platform.channel, name].bubbles = [Seen(each.text, each.at) for each in platform.bubbles(name)]
            for call in platform.calls:
                if call.fault in _NO_RESPONSE:
                    chat = chats[platform.channel, call.chat]
                    chat.unanswered.append(Seen(_text_in(call.params), call.at))
                    chat.unsure += call.action == "send" and not call.params.get("enforce_nonce")
        async for key in redis.scan_iter("laneway:transcript:*", count=2000):
            entries = [json.loads(entry) for entry in await redis.lrange(key, 0, -1)]
            source = entries[0]["source"]
            chats[source["channel"], source["chat"]].transcript += [(each["role"], each["text"]) for each in entries]
        offset = time.monotonic() - time.time()
        for letter_id, letter in await redis.xrange("laneway:dead"):
            channel, _, name, _ = letter["conversation"].split(":")
            at = queued_at = int(letter_id.partition("-")[0]) / 1000 + offset
            text = ""
            if letter["kind"] == "send":
                label, contents = map(json.loads, letter["payload"].split("\n"))
                text, queued_at = _text_in(contents["part"]), label["at"] / 1000 + offset
            chats[channel, name].dead.append(Letter(text, letter["detail"], queued_at, at))
        return list(chats.values())

    def spawn(self, work):
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _deliver(self, platform, chat, update, previous, again_s):
        if previous:
            await previous
        if again_s is not None:
            self.spawn(self._post(platform, update, again_s))
        wait_s = 0
        while await self._post(platform, update, wait_s) != 200:
            wait_s = 0.5
        chat.acknowledged.append(update.text)
        self.acknowledged += 1

    async def _post(self, platform, update, after_s):
        await asyncio.sleep(after_s)
        status = await platform.deliver(update, self.url)
        self.statuses[status] += 1
        return status

    def _answer(self, run):
        rng, found = self._answering, list(_MESSAGE.finditer(run.text))
        # Once for each turn, which the agent's own retries must absorb.
        if rng.random() < self._failure_share / 2 and found[0][0] not in self._refused_once:
            self._refused_once.add(found[0][0])
            return Script(status=rng.choice([429, 500, 503]))
        # Each paragraph is over half the limit, so each is one chunk.
        chunks = [
            " ".join(f"{rng.choice(_WORDS)}{run.number}x{part}" for _ in range(CHUNK_LIMIT // 16))
            for part in range(rng.choice([1, 1, 1, 2, 4]))
        ]
        earlier = [text_of(message["content"]) for message in run.body["messages"] if message["role"] == "assistant"]
        answer = Answer([match[0] for match in found], chunks, earlier[-1] if earlier else "")
        self._chats[int(found[0][1])].answers.append(answer)
        run.body = run.body | {"messages": run.body["messages"][-1:]}  # or a long run would keep every history
        lasts_s = 2 if rng.random() < 0.08 else 0  # long enough for a preview
        return Script(
            answer.text, first_token_s=rng.uniform(0, 0.4), delta_chars=40, delta_s=lasts_s * 40 / len(answer.text)
        )

    def _fault(self, call):
        rng = self._failing
        if call.action not in ("send", "edit"):
            return None
        if rng.random() < self._unknown_share:
            return Fault(rng.choices(_NO_RESPONSE, [5, 4, 1])[0])
        if rng.random() < self._failure_share:
            return Fault(rng.choice(["rate_limit", "server_error"]))
        # So that a process that dies or is told to stop has requests in flight.
        return Fault("slow", seconds=rng.uniform(0.02, 0.3)) if rng.random() < 0.3 else None


def _text_in(request):
    """The model's words in a request, whatever the platform calls the field."""
    found = re.search(rf'"((?:{"|".join(_WORDS)})\d[^"]*)"', json.dumps(request))
    return found[1] if found else ""
