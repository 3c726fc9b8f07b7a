"""Judges a run by what people, platforms and the model saw. It shares no code with Laneway."""

import itertools
from collections import Counter
from dataclasses import dataclass, field

SLACK_S = 3  # between a request reaching the platform and its sender storing the response, on a busy machine


@dataclass
class Answer:
    """One run of the model. No two runs say the same."""

    asked: list[str]
    chunks: list[str]
    after: str
    """The last answer in the history that it was shown."""

    @property
    def text(self):
        return "\n\n".join(self.chunks)


@dataclass(frozen=True)
class Seen:
    text: str
    at: float


@dataclass(frozen=True)
class Outage:
    """A time in which a worker died, froze or was cut off. It may leave one request of each chat in doubt."""

    began: float
    ended: float

    def touches(self, first, last):
        return self.began - SLACK_S <= last and first <= self.ended + SLACK_S


@dataclass
class Letter:
    text: str
    why: str
    queued_at: float
    at: float


@dataclass
class Chat:
    channel: str
    name: str
    acknowledged: list[str] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    bubbles: list[Seen] = field(default_factory=list)
    unanswered: list[Seen] = field(default_factory=list)
    """Requests to which the platform gave no response."""
    unsure: int = 0
    """How many of those would make a new bubble if they were repeated."""
    transcript: list[tuple[str, str]] = field(default_factory=list)
    dead: list[Letter] = field(default_factory=list)


@dataclass
class Verdict:
    problems: list[str] = field(default_factory=list)
    extra: Counter = field(default_factory=Counter)
    """Repeated and late bubbles, and abandoned previews, by channel."""
    turns: int = 0


def check(chats, outages, counted):
    """`counted` is `possible_duplicates` by channel."""
    verdict, to_count = Verdict(), Counter()
    for chat in chats:
        problems = []
        committed = _committed(chat, problems)
        verdict.turns += len(committed)
        extra = _extra_bubbles(chat, [chunk for answer in committed for chunk in answer.chunks], problems)
        verdict.extra[chat.channel] += len(extra)
        # A request without a response is counted though it left no bubble, so it must not cover for one that did.
        to_count[chat.channel] += max(len(extra), chat.unsure + _blame(chat, extra, outages, problems))
        problems += _wrongly_dead(chat, outages)
        verdict.problems += [f"{chat.channel} {chat.name}: {problem}" for problem in problems]
    verdict.problems += [
        f"{channel}: {least} possible duplicates, but {counted.get(channel, 0)} were counted"
        for channel, least in to_count.items()
        if least > counted.get(channel, 0)
    ]
    return verdict


def _committed(chat, problems):
    """The runs that the transcript holds. Each must answer the messages before it, having seen the run before it."""
    runs = {answer.text: answer for answer in chat.answers}
    committed, answered, waiting = [], [], []
    for role, text in chat.transcript:
        if role == "user":
            waiting.append(text)
            continue
        if answer := runs.get(text):
            if answer.asked != waiting:
                problems.append(f"the answer to {answer.asked} is stored as that to {waiting}")
            if answer.after != (committed[-1].text if committed else ""):
                problems.append(f"the run for {answer.asked} overlapped the one before it")
            committed.append(answer)
            answered += waiting
        else:
            problems.append(f"{waiting} got what no run of the model said: {text!r}")
        waiting = []
    if lost := [message for message in chat.acknowledged if message not in answered]:
        problems.append(f"never answered: {lost}")
    elif answered != chat.acknowledged:
        problems.append(f"answered twice or out of order: {answered}")
    return committed


def _extra_bubbles(chat, expected, problems):
    """Checks that each chunk stands, in order. Returns each further bubble with the others that say the same."""
    copies = {}
    for bubble in chat.bubbles:
        copies.setdefault(bubble.text, []).append(bubble)
    dead = {letter.text for letter in chat.dead}
    owed = [chunk for chunk in expected if chunk not in dead]
    if missing := [chunk for chunk in owed if chunk not in copies]:
        problems.append(f"never shown: {missing}")
    else:
        shown = (bubble.text for bubble in chat.bubbles)
        if late := next((chunk for chunk in owed if chunk not in shown), None):
            problems.append(f"shown out of order: {late!r}")
    extra = []
    for text, same in copies.items():
        is_chunk = text in expected
        if not is_chunk and not any(text in answer.text for answer in chat.answers):
            problems.append(f"a bubble that no run of the model said: {text!r}")
        elif len(same) > 2 + sum(seen.text != text and text.startswith(seen.text) for seen in chat.unanswered):
            problems.append(f"shown {len(same)} times: {text!r}")
        extra += itertools.repeat(same, len(same) - is_chunk)
    return extra


def _blame(chat, extra, outages, problems):
    """Each extra bubble needs a cause of its own: a request of that text without a response, or an outage.

    Returns how many it takes an outage to explain.
    """
    unanswered, unused = [seen.text for seen in chat.unanswered], sorted(outages, key=lambda outage: outage.ended)
    for same in extra:
        if same[0].text in unanswered:
            unanswered.remove(same[0].text)
        elif cause := next((each for each in unused if any(each.touches(copy.at, copy.at) for copy in same)), None):
            unused.remove(cause)
        else:
            problems.append(f"repeated or left behind with no unknown outcome: {same[0].text!r}")
    return len(outages) - len(unused)


def _wrongly_dead(chat, outages):
    for letter in chat.dead:
        unknown = sum(seen.text == letter.text for seen in chat.unanswered)
        unknown += sum(outage.touches(letter.queued_at, letter.at) for outage in outages)
        if unknown < 2 or "twice" not in letter.why:
            yield f"a dead letter without two unknown outcomes: {letter.why}"
