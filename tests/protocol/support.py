"""A client that knows only JSON, and checks every frame against the generated schema."""

import asyncio
import contextlib
import itertools
import json
import uuid
from functools import cache

import jsonschema
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed

from laneway.protocol.generate import json_schema
from laneway.protocol.registry import EVENTS, METHODS
from tests.fleet import TOKEN

READ, SEND = "read-token-0123456789", "send-token-0123456789"
TOKENS = [{"token": READ, "scope": "read"}, {"token": SEND, "scope": "send", "name": "shop"}]
CONFIG = {
    "gateway": {"auth": {"tokens": TOKENS}, "allowedOrigins": ["https://shop.example"]},
    "plugins": ["tests.protocol.bot:plugin"],
    "agents": {"list": [{"id": "main", "handler": "tests.protocol.bot:agent"}, {"id": "other"}]},
    "messages": {"queue": {"mode": "followup"}},
}
SCHEMA = json_schema(list(METHODS.values()), list(EVENTS.values()))


@cache
def validator(reference=None):
    return jsonschema.Draft202012Validator({"$ref": reference, "$defs": SCHEMA["$defs"]} if reference else SCHEMA)


def unique():
    return uuid.uuid4().hex


def text_of(message):
    return message["content"][0]["text"]


def hello(token=TOKEN, **extra):
    client = {"id": "test", "version": "1", "platform": "linux", "mode": "test"}
    client |= {"displayName": "Test", "instanceId": "A1B2"}
    return {"minProtocol": 3, "maxProtocol": 3, "client": client, "auth": {"token": token}} | extra


class Peer:
    def __init__(self, socket):
        self.socket, self.events, self._responses = socket, [], []
        self._ids, self._methods = itertools.count(), {}

    async def _read(self):
        frame = json.loads(await asyncio.wait_for(self.socket.recv(), 30))
        validator().validate(frame)
        if frame["type"] == "event":
            validator(SCHEMA["events"][frame["event"]]["payload"]["$ref"]).validate(frame["payload"])
        elif frame["ok"] and (method := SCHEMA["methods"].get(self._methods.get(frame["id"]))):
            validator(method["result"]["$ref"]).validate(frame["payload"])
        (self.events if frame["type"] == "event" else self._responses).append(frame)

    async def request(self, method, params=None):
        request_id = str(next(self._ids))
        self._methods[request_id] = method
        frame = {"type": "req", "id": request_id, "method": method} | ({} if params is None else {"params": params})
        await self.socket.send(json.dumps(frame))
        return request_id

    async def response(self, request_id):
        while not (found := [frame for frame in self._responses if frame["id"] == request_id]):
            await self._read()
        self._responses.remove(found[0])
        return found[0]

    async def call(self, method, params=None):
        response = await self.response(await self.request(method, params))
        assert response["ok"], response
        return response["payload"]

    async def refusal(self, method, params=None):
        return (await self.response(await self.request(method, params)))["error"]

    async def say(self, session, message, **extra):
        """Returns the run's id."""
        params = {"sessionKey": session, "message": message, "idempotencyKey": unique()} | extra
        return (await self.call("chat.send", params))["runId"]

    def seen(self, name, **fields):
        return [e["payload"] for e in self.events if e["event"] == name and fields.items() <= e["payload"].items()]

    async def event(self, name, **fields):
        while not self.seen(name, **fields):
            await self._read()
        return self.seen(name, **fields)[0]

    async def end(self, run_id):
        while not (last := [each for each in self.seen("chat", runId=run_id) if each["state"] != "delta"]):
            await self._read()
        return last[0]

    async def close_code(self):
        with contextlib.suppress(ConnectionClosed):
            while True:
                await self._read()
        return self.socket.close_code


@contextlib.asynccontextmanager
async def opened(ingress, **options):
    async with connect(f"ws://127.0.0.1:{ingress.port}", proxy=None, max_size=None, **options) as socket:
        yield Peer(socket)


@contextlib.asynccontextmanager
async def connected(ingress, token=TOKEN, **extra):
    async with opened(ingress) as peer:
        peer.hello = await peer.call("connect", hello(token, **extra))
        yield peer
