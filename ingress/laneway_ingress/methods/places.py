"""From what a caller says about a session and a chat to the ones that are meant."""

import re
from typing import get_args

from msgspec.structs import replace

from laneway.envelope import ChatKind, Envelope, Inbound, Sender, Target
from laneway.errors import no_such
from laneway.protocol import ProtocolError
from laneway.protocol.runs import AgentParams
from laneway.protocol.sends import SendParams
from laneway.store.sessions import likeliest, read_session
from laneway_ingress.gateway.call import Call

_WITH_CHANNELS = ("discord", "slack")
"""Every chat on these is a channel with an id of its own, a direct one too."""


def agent_of(call: Call, session: str, wanted: str | None = None) -> str:
    """The agent that a full key names."""
    agent, _, rest = session.removeprefix("agent:").partition(":")
    if not rest:
        raise ProtocolError("A full session key is agent:<agent id>:<name>.")
    if agent not in call.settings.agents:
        raise ProtocolError(no_such("agent", agent, call.settings.agents))
    if wanted not in (None, agent):
        raise ProtocolError(f"agentId is {wanted!r}, but the session belongs to {agent!r}.")
    return agent


def check_length(call: Call, text: str) -> None:
    if len(text) > (most := call.settings.config.limits.message_chars):
        raise ProtocolError(f"The text is longer than {most} characters (limits.messageChars).", status=413)


async def chat_of(call: Call, session: str) -> Target:
    """Where the session was last written to."""
    info = await read_session(call.store, session)
    if not info.id:
        raise ProtocolError(f"There is no session {session}, so no chat is known for it. Give `to`.", status=404)
    if (info.channel, info.account) not in call.admission.doors:
        raise ProtocolError(f"The session's account, {info.channel}/{info.account}, is not configured.")
    return info.target


async def find_chat(
    call: Call, params: AgentParams | SendParams, kind: ChatKind | None = None, agent: str | None = None
) -> tuple[str, Target]:
    """The session and the chat of a call that names either, or both."""
    session = params.session_key and call.session_key(params.session_key, agent)
    if params.to is None:
        if session is None:
            raise ProtocolError("Give `to`, or the `sessionKey` of a chat.")
        target = await chat_of(call, session)
        if params.channel not in (None, target.channel) or params.account_id not in (None, target.account):
            raise ProtocolError(f"The session's chat is on {target.channel}/{target.account}. Give `to` for another.")
        return session, replace(target, thread=params.thread_id or target.thread)

    named, named_kind, chat = _address(call, params.to)
    if named and params.channel not in (None, named):
        raise ProtocolError(f"`to` is on {named}, but `channel` names another.")
    channel, account = _account(call, params.channel or named, params.account_id)
    chat = chat.removeprefix("+") if channel == "whatsapp" else chat  # as its webhooks write numbers
    if named_kind == "user" and channel in _WITH_CHANNELS:
        raise ProtocolError(f"On {channel}, a direct chat's id is not its person's. Give the chat's `sessionKey`.")
    if named_kind in ("group", "channel"):
        kind = kind or ("channel" if channel in _WITH_CHANNELS else "group")
    guesses = [
        _route(call, Inbound(target, "", Sender(chat), "", 0, thread_kind=thread_kind), agent)
        for each in ([kind] if kind else get_args(ChatKind))
        for target in [Target(channel, account, chat, each, params.thread_id or "")]
        for thread_kind in (("thread", "topic") if params.thread_id else ("thread",))
    ]
    best = await likeliest(call.store, guesses)
    return session or best.session, best.message.target


def _address(call: Call, to: str) -> tuple[str | None, str | None, str]:
    """The parts of `[channel:][kind:]id`, as OpenClaw's clients write `to`."""
    channels = "|".join(map(re.escape, call.settings.plugins.channel_ids))
    parts = re.fullmatch(rf"(?:({channels}):)?(?:(user|group|channel):)?(.*)", to.strip(), re.S)
    if not (parts and parts[3]):
        raise ProtocolError("`to` holds no chat's id.")
    return parts[1], parts[2], parts[3]


def _route(call: Call, message: Inbound, agent: str | None) -> Envelope:
    routed = call.admission.route(message)
    return replace(routed, session=call.admission.router.session_key(agent, message)) if agent else routed


def _account(call: Call, channel: str | None, account: str | None) -> tuple[str, str]:
    """Either may be left out where only one account fits."""
    fitting = call.settings.find_accounts(channel, account)
    if len({name for name, _ in fitting}) == 1:
        fitting = [key for key in fitting if key[1] == "default"] or fitting
    if len(fitting) != 1:
        choices = ", ".join("/".join(key) for key in call.settings.accounts) or "none is configured"
        raise ProtocolError(f"`channel` and `accountId` must name one of the accounts: {choices}.")
    return fitting[0]
