"""Socket Mode, for an app that has no public address. Slack delivers again what is not acknowledged."""

import re

import msgspec
from msgspec import Struct
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import WebSocketException

from laneway import codec
from laneway.channels.base import BridgeHost
from laneway.channels.common import call_once, check_host
from laneway.channels.outcomes import Accepted, CredentialsRefused, NotNow
from laneway.channels.slack.api import Api, read
from laneway.channels.slack.inbound import IGNORED, UNREADABLE, Reader
from laneway.http import Http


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
        async with connect(url, proxy=None, ping_interval=10, ping_timeout=10, close_timeout=1) as socket:
            await _read_frames(socket, reader, host)
    except (WebSocketException, OSError) as error:  # their text may hold the URL, which holds a ticket
        raise NotNow(f"the Socket Mode connection failed ({type(error).__name__})", cause="connect") from None


async def _read_frames(socket: ClientConnection, reader: Reader, host: BridgeHost) -> None:
    async for data in socket:
        try:
            frame = codec.decode(_frame, data.encode() if isinstance(data, str) else data)
        except msgspec.DecodeError:
            await host.admit(UNREADABLE)
            continue
        if frame.type == "hello":
            host.connected()
        elif frame.type == "disconnect":
            if frame.reason == "link_disabled":
                raise CredentialsRefused("Socket Mode is off. Turn it on in the app's settings.")
            return
        elif frame.type == "events_api":
            await host.admit(await reader.event(frame.payload))
        else:
            await host.admit(reader.command(frame.payload) if frame.type == "slash_commands" else IGNORED)
        if frame.envelope_id:
            await socket.send(codec.encode({"envelope_id": frame.envelope_id}), text=True)
