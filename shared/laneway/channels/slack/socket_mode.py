"""Socket Mode, for an app that has no public address. Slack delivers again what is not acknowledged."""

import asyncio
import re

import msgspec
from msgspec import Struct
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import WebSocketException

from laneway import codec
from laneway.channels.base import IGNORED, UNREADABLE, BridgeHost, Received
from laneway.channels.common import MOST_AT_ONCE, arrived, call_once, check_host
from laneway.channels.outcomes import Accepted, CredentialsRefused, NotNow
from laneway.channels.slack.api import Api, read
from laneway.channels.slack.inbound import Reader
from laneway.http import Http, proxy_for


class _Frame(Struct):
    type: str
    envelope_id: str = ""
    reason: str = ""
    payload: dict[str, object] = {}


_frame = msgspec.json.Decoder(_Frame)


async def listen(http: Http, api_root: str, app_token: str, reader: Reader, host: BridgeHost) -> None:
    call = Api(api_root, app_token).call("apps.connections.open", {}, lambda response: Accepted(read(response).url))
    url = await call_once(http, call)
    check_host(re.sub("^ws", "http", url), ("slack.com",), api_root)
    try:
        async with connect(url, proxy=proxy_for(url), ping_interval=10, ping_timeout=10, close_timeout=1) as socket:
            await _read_frames(socket, reader, host)
    except (WebSocketException, OSError) as error:  # their text may hold the URL, which holds a ticket
        raise NotNow(f"the Socket Mode connection failed ({type(error).__name__})", cause="connect") from None


async def _read_frames(socket: ClientConnection, reader: Reader, host: BridgeHost) -> None:
    """Frames are taken in by a task of their own, so that those which come during one admission share the next."""
    waiting: asyncio.Queue[_Frame] = asyncio.Queue(MOST_AT_ONCE)
    intake = asyncio.create_task(_take_in(socket, waiting))
    try:
        while True:
            frames = await arrived(waiting)
            if any(frame.type == "hello" for frame in frames):
                host.connected()
            news = [frame for frame in frames if frame.type not in ("hello", "disconnect")]
            if news:  # read side by side, since each may wait for its sender's name
                await host.admit(*await asyncio.gather(*(_read(frame, reader) for frame in news)))
            for frame in news:
                if frame.envelope_id:
                    await socket.send(codec.encode({"envelope_id": frame.envelope_id}), text=True)
            if frames[-1].type == "disconnect":
                if frames[-1].reason == "link_disabled":
                    raise CredentialsRefused("Socket Mode is off. Turn it on in the app's settings.")
                return await intake
    finally:
        intake.cancel()
        await asyncio.gather(intake, return_exceptions=True)


async def _take_in(socket: ClientConnection, waiting: asyncio.Queue[_Frame]) -> None:
    """Its last frame is a `disconnect`, however the connection ends."""
    try:
        async for data in socket:
            try:
                frame = codec.decode(_frame, data.encode() if isinstance(data, str) else data)
            except msgspec.DecodeError:
                frame = _Frame("unreadable")
            await waiting.put(frame)
            if frame.type == "disconnect":
                return
    except Exception:
        await waiting.put(_Frame("disconnect"))
        raise
    await waiting.put(_Frame("disconnect"))


async def _read(frame: _Frame, reader: Reader) -> Received:
    if frame.type == "events_api":
        return await reader.event(frame.payload)
    if frame.type == "slash_commands":
        return reader.command(frame.payload)
    return UNREADABLE if frame.type == "unreadable" else IGNORED
