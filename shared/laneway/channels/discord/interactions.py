"""Slash commands: registering them, reading them, and answering through their token."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from laneway import codec
from laneway.channels.base import UNREADABLE, Call, Received, Rejected, Request, WebhookRequest
from laneway.channels.common import read_body
from laneway.channels.discord.api import INVALID_WEBHOOK_TOKEN, UNKNOWN_MESSAGE, UNKNOWN_WEBHOOK, Api, done, written
from laneway.channels.discord.inbound import Member, Room, Snowflake, User, created_ms, sender_of
from laneway.channels.outcomes import Accepted, NotNow, Refused
from laneway.clock import now_ms
from laneway.commands import MENU
from laneway.envelope import Inbound, Target
from laneway.http import Response
from laneway.outgoing import Upload

DEFER = {"type": 5}
"""The response that shows "thinking"."""

PLACEHOLDER = "@original"

_PING, _COMMAND = 1, 2
_CHAT_INPUT, _STRING_OPTION = 1, 3
_LOADING = 1 << 7
_DEFERRED_WITHIN_MS = 3000
_TOKEN_LASTS_MS = 15 * 60_000
_FRESH_S = 300  # shorter than the life of a dedupe key, so that a replayed request never runs twice
_ARGUMENTS = {"type": _STRING_OPTION, "name": "args", "description": "What follows the command"}
_UNKNOWN = codec.encode({"type": 4, "data": {"content": "This bot does not handle that.", "flags": 1 << 6}})


class _Option(Struct):
    value: str | int | float | bool = ""


class _Data(Struct):
    name: str = ""
    type: int = _CHAT_INPUT
    options: tuple[_Option, ...] = ()


class Interaction(Struct):
    type: int
    id: Snowflake = "0"
    application_id: Snowflake = "0"
    token: Annotated[str, Meta(pattern=r"^[\w.=-]*\Z")] = ""
    channel_id: Snowflake | None = None
    channel: Room | None = None
    guild_id: str | None = None
    member: Member | None = None
    user: User | None = None
    data: _Data | None = None


class _Original(Struct):
    flags: int = 0


class _Application(Struct):
    id: Snowflake


_interaction, _original = msgspec.json.Decoder(Interaction), msgspec.json.Decoder(_Original)


def normalize(interaction: Interaction, account: str) -> Inbound | None:
    """`None` for anything but a slash command."""
    data, room, member = interaction.data, interaction.channel, interaction.member
    user, chat = (member and member.user) or interaction.user, room.id if room else interaction.channel_id
    if interaction.type != _COMMAND or data is None or data.type != _CHAT_INPUT or user is None or chat is None:
        return None
    handle = f"{interaction.id}/{interaction.application_id}/{interaction.token}"
    return Inbound(
        target=Target("discord", account, chat, "channel" if interaction.guild_id else "direct", handle=handle),
        message_id=interaction.id,
        sender=sender_of(user, member),
        text=" ".join([f"/{data.name}", *[str(option.value) for option in data.options]]).strip(),
        timestamp_ms=created_ms(interaction.id),
        mentioned=True,
        chat_title=(room and room.name) or "",
        parent_chat=room.parent_chat if room else "",
        guild=interaction.guild_id or "",
        roles=member.roles if member else (),
        placeholder=PLACEHOLDER,
    )


def _verify(request: WebhookRequest, public_key: str) -> None:
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    timestamp = request.headers.get("x-signature-timestamp", "")
    try:
        signature = bytes.fromhex(request.headers.get("x-signature-ed25519", ""))
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key)).verify(
            signature, timestamp.encode() + request.body
        )
        stale = abs(now_ms() // 1000 - int(timestamp)) > _FRESH_S
    except (InvalidSignature, ValueError):
        raise Rejected("the signature does not match publicKey") from None
    if stale:
        raise Rejected("the request is more than five minutes from this host's clock")


def receive(request: WebhookRequest, public_key: str, account: str) -> Received:
    _verify(request, public_key)
    try:
        interaction = codec.decode(_interaction, request.body)
    except msgspec.DecodeError:
        return UNREADABLE
    if interaction.type == _PING:
        return Received(body=codec.encode({"type": _PING}), content_type="application/json")
    message = normalize(interaction, account)
    if message is None:
        return Received(ignored=1, body=_UNKNOWN, content_type="application/json")
    return Received([message], body=codec.encode(DEFER), content_type="application/json")


async def register(api: Api) -> None:
    """Writes the list only if it lacks something, and keeps the commands that other programs put there."""
    path = f"/applications/{(await api.get('/oauth2/applications/@me', _Application)).id}/commands"
    present = await api.get(f"{path}?with_localizations=true", list[dict[str, Any]])
    commands = {(command.get("type", _CHAT_INPUT), command.get("name")): command for command in present}
    changed = {
        (_CHAT_INPUT, name): {"type": _CHAT_INPUT, "name": name, "description": about[:100], "options": [_ARGUMENTS]}
        for name, about in MENU
        if commands.get((_CHAT_INPUT, name), {}).get("description") != about[:100]
    }
    if changed:
        await api.write("PUT", path, list((commands | changed).values()))


async def answer(api: Api, handle: str, payload: dict[str, Any], file: Upload | None, request: Request) -> str | None:
    """Replaces "thinking", or follows what replaced it. `None` where the token is of no more use."""
    webhook = _webhook(handle)
    replace = partial(api.call, "PATCH", f"{webhook}/messages/{PLACEHOLDER}", payload, written, file=file)
    follow = partial(api.call, "POST", webhook, payload, written, file=file, idempotent=False)
    return await _by_state(api, handle, request, replace, follow)


async def dismiss(api: Api, handle: str, request: Request) -> None:
    """Takes "thinking" away, unless an answer has replaced it."""
    await _by_state(api, handle, request, partial(api.call, "DELETE", f"{_webhook(handle)}/messages/{PLACEHOLDER}"))


def _webhook(handle: str) -> str:
    return f"/webhooks/{handle.partition('/')[2]}"


async def _by_state(
    api: Api, handle: str, request: Request, thinking: Callable[[], Call], answered: Callable[[], Call] | None = None
) -> str | None:
    created = created_ms(handle.partition("/")[0])
    if now_ms() - created > _TOKEN_LASTS_MS:
        return None

    def state(response: Response) -> Accepted:
        # A worker can be here before Discord has read the deferral, which ingress gives after storing the command.
        if response.status == 404 and 0 <= now_ms() - created < _DEFERRED_WITHIN_MS:
            raise NotNow("the command has not been deferred yet", cause="rate_limit")
        done(response)
        return Accepted("thinking" if read_body(_original, response).flags & _LOADING else "answered")

    ask = api.call("GET", f"{_webhook(handle)}/messages/{PLACEHOLDER}", classify=state, step="state")
    try:
        # Any worker may send any part, so only Discord knows whether this one is the first.
        call = thinking if await request(ask) == "thinking" else answered
        return await request(call()) if call else None
    except Refused as refusal:
        if refusal.code in (UNKNOWN_WEBHOOK, INVALID_WEBHOOK_TOKEN, UNKNOWN_MESSAGE):
            return None
        raise
