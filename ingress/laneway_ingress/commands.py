"""What each chat command does and answers. Ingress answers them itself, so they wait for no run and no lane."""

import asyncio
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from laneway import __version__, quota
from laneway.commands import (
    CHOICES,
    DEFAULT_WORDS,
    MENU,
    PUBLIC,
    USAGE,
    Command,
    first_word,
    parse_command,
    parse_queue,
)
from laneway.config.agents import AgentEntry
from laneway.config.settings import Settings
from laneway.envelope import Envelope
from laneway.reply.style import as_text
from laneway.store.client import Store
from laneway.store.inbox import QueuePolicy, count_waiting
from laneway.store.sessions import Patch, SessionInfo, read_session
from laneway.store.usage import read_quotas

_SETTINGS = {"think": ("thinking", "Thinking level"), "reasoning": ("reasoning", "Reasoning")}
_NEXT_FOOTER = {"off": "tokens", "tokens": "full", "full": "off"}
_QUESTIONS = (("model", "status"), ("model", "list"), ("usage", "cost"))
_MAX_DIRECTIVES = 4


class Verdict(Struct, frozen=True, kw_only=True):
    answer: str = ""
    """Markdown. Empty for a directive, whose `patch` holds for `message` alone."""
    stop: bool = False
    reset: bool = False
    patch: Patch = {}
    message: str = ""
    """Text that followed the command, and goes to the agent."""

    @property
    def once(self) -> Patch:
        return {} if self.answer else {name: value for name, value in self.patch.items() if value}

    def remainder(self, envelope: Envelope) -> Envelope:
        """The envelope as the agent gets it: without the command, and with what its directives chose."""
        chosen = {name: value for name, value in self.once.items() if name in ("model", "thinking", "reasoning")}
        options = replace(envelope.options, **chosen)
        return replace(envelope, message=replace(envelope.message, text=self.message), options=options)


class Commands:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings, self._store = settings, store
        self._notices = settings.config.messages.notices
        self._catalog = settings.catalog

    async def judge(self, command: Command, envelope: Envelope, queue: QueuePolicy, *, authorized: bool) -> Verdict:
        """Reads what it needs, and changes nothing. Directives in a row add up."""
        verdict = await self._judge_one(command, envelope, queue, authorized)
        for _ in range(_MAX_DIRECTIVES):
            following = None if verdict.answer else parse_command(verdict.message, ())
            if following is None or not following.arguments:
                break
            later = await self._judge_one(following, envelope, queue, authorized)
            verdict = replace(later, patch=verdict.patch | later.patch) if later.patch else later
        return verdict

    async def _judge_one(self, command: Command, envelope: Envelope, queue: QueuePolicy, authorized: bool) -> Verdict:
        name, arguments = command.name, command.arguments
        if not (authorized or name in PUBLIC):
            return Verdict(answer=self._notices.not_allowed)
        try:
            if name == "new":
                return await self._new(arguments, envelope.session, authorized=authorized)
            if arguments and (name, arguments.lower()) not in _QUESTIONS:
                return self._set(name, arguments)
        except ValueError:
            return Verdict(answer=f"Usage: `{USAGE[name]}`")
        if name == "stop":
            return Verdict(answer=self._notices.stopped, stop=True)
        if name == "help":
            return Verdict(answer=self._help(authorized=authorized))
        if name == "whoami":
            return Verdict(answer=_whoami(envelope))
        return await self._show(command, self._settings.agents[envelope.agent], envelope.session, queue)

    def _help(self, *, authorized: bool) -> str:
        spellings = {"new": self._settings.config.session.reset_triggers, "reset": ()}
        return "\n".join(
            f"{as_text(spelling)} - {meaning}"
            for name, meaning in MENU
            if authorized or name in PUBLIC
            for spelling in spellings.get(name, (f"/{name}",))
        )

    async def _new(self, arguments: str, key: str, *, authorized: bool) -> Verdict:
        """It aborts nothing, since what was acknowledged gets its answer. So it says when one is still to come."""
        session, waiting = await self._read(key)
        busy = waiting or (session.phase == "running" and not session.abort)
        answer = f"{self._notices.reset} {self._notices.reset_busy}".rstrip() if busy else self._notices.reset
        word, rest = first_word(arguments)
        model = self._catalog.find(word) if authorized and word and not word.isdigit() else None
        patch = {"model": model} if model else {}
        return Verdict(answer=answer, reset=True, patch=patch, message=rest if model else arguments)

    async def _read(self, key: str) -> tuple[SessionInfo, int]:
        """The session, and how many messages wait in it."""
        return await asyncio.gather(read_session(self._store, key), count_waiting(self._store, key))

    def _set(self, name: str, arguments: str) -> Verdict:
        word, rest = first_word(arguments)
        if name == "queue":
            patch, rest = parse_queue(arguments)
            answer = _queue_changed(patch)
        elif name == "model":
            model = "" if word in DEFAULT_WORDS else self._catalog.find(word)
            if model is None:
                return Verdict(answer=f"Usage: `{USAGE['model']}`\n\n{self._model_list()}")
            patch, answer = {"model": model}, f"Model set to {as_text(model)}." if model else "Model reset to default."
        elif name == "usage" and word in CHOICES[name] and not rest:
            patch, answer = {"usageFooter": word}, f"Usage footer: {word}."
        elif name in _SETTINGS and word in (*CHOICES[name], *DEFAULT_WORDS):
            field, label = _SETTINGS[name]
            value = "" if word in DEFAULT_WORDS else word
            patch, answer = {field: value}, f"{label} set to {value or 'default'}."
        else:
            raise ValueError(name)
        return Verdict(patch=patch, message=rest) if rest else Verdict(patch=patch, answer=answer)

    async def _show(self, command: Command, agent: AgentEntry, key: str, queue: QueuePolicy) -> Verdict:
        session, waiting = await self._read(key)
        model = f"Model: {as_text(self._model_of(agent, session))}"
        thinking = session.thinking or agent.thinking_default or "the model's own"
        if command.name == "queue":
            return Verdict(answer=f"Current queue settings: {_queue_settings(session, queue)}.")
        if command.name == "model":
            return Verdict(answer=f"{model}\n\n{self._model_list()}")
        if command.name in _SETTINGS:
            level = thinking if command.name == "think" else session.reasoning or agent.reasoning_default
            return Verdict(answer=f"{_SETTINGS[command.name][1]}: {level}. Usage: `{USAGE[command.name]}`")
        usage = [_tokens(session), *_quotas(await read_quotas(self._store))]
        if command.name == "usage" and command.arguments:
            return Verdict(answer="\n".join(usage))
        if command.name == "usage":
            footer = _NEXT_FOOTER.get(session.usage_footer or "off", "off")
            return Verdict(answer="\n".join([f"Usage footer: {footer}.", *usage]), patch={"usageFooter": footer})
        state = f"Session: {as_text(key)} ({'paused' if session.paused else session.phase}, {waiting} waiting)"
        lines = [
            f"Laneway {__version__}",
            f"Agent: {as_text(agent.label)}",
            f"{model} (thinking: {thinking})",
            *usage,
            state,
        ]
        return Verdict(answer="\n".join([*lines, f"Queue: {_queue_settings(session, queue)}"]))

    def _model_of(self, agent: AgentEntry, session: SessionInfo) -> str:
        default = self._catalog.default_for(agent)
        return agent.handler or (default and session.model) or default or "none (echo)"

    def _model_list(self) -> str:
        choices = (f"{number}. {as_text(ref)}" for number, ref in enumerate(self._catalog.choices, 1))
        return "\n".join(choices) or "No model is configured."


def _whoami(envelope: Envelope) -> str:
    message = envelope.message
    facts = {"Channel": message.target.channel, "User id": message.sender.id, "Username": message.sender.username}
    if message.target.kind != "direct":
        facts |= {"Chat": message.target.chat, "Thread": message.target.thread}
    return "\n".join(f"{name}: {as_text(value)}" for name, value in facts.items() if value)


def _queue_changed(patch: Patch) -> str:
    if not any(patch.values()):
        return "Queue mode reset to default."
    names = {"queueMode": "mode", "queueDebounceMs": "debounce", "queueCap": "cap", "queueDrop": "drop"}
    return " ".join(f"Queue {names[k]} set to {v}{'ms' * (k == 'queueDebounceMs')}." for k, v in patch.items())


def _queue_settings(session: SessionInfo, queue: QueuePolicy) -> str:
    debounce_ms = queue.debounce_ms if session.queue_debounce_ms is None else session.queue_debounce_ms
    return (
        f"mode={session.queue_mode or queue.mode}, debounce={debounce_ms}ms, "
        f"cap={session.queue_cap or queue.cap}, drop={session.queue_drop or queue.drop}"
    )


def _tokens(session: SessionInfo) -> str:
    counts = {
        "in": session.input,
        "out": session.output,
        "cache read": session.cache_read,
        "cache write": session.cache_write,
    }
    known = " / ".join(f"{count} {name}" for name, count in counts.items() if count is not None)
    cost = "" if session.cost_micros is None else f", cost ${session.cost_micros / 1e6:.4f}"
    return f"Tokens: {known or 'unknown'}{cost}"


def _quotas(quotas: Sequence[quota.Quota]) -> list[str]:
    return [as_text(f"{each.display_name or each.provider}: {quota.describe(each)}") for each in quotas]
