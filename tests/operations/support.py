"""An operator's desk: a fleet, a simulated Telegram, and the command line."""

import asyncio
import json
from typing import NamedTuple

from typer.testing import CliRunner

from laneway.errors import LanewayError
from laneway_cli.main import build_app
from tests.fleet import TOKEN, until


class Output(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


async def laneway(fleet, *arguments, stdin=None):
    """Runs a command in this process, which spares each call the start of an interpreter."""
    env = {"LANEWAY_URL": fleet.url if fleet.ingresses else None, "LANEWAY_TOKEN": TOKEN}
    env["LANEWAY_CONFIG"] = str(fleet.config_path)
    result = await asyncio.to_thread(CliRunner().invoke, build_app(arguments[0]), arguments, input=stdin, env=env)
    if isinstance(result.exception, LanewayError):
        return Output(1, result.stdout, f"{result.stderr}{result.exception}")
    if not isinstance(result.exception, SystemExit | None):
        raise result.exception
    return Output(result.exit_code, result.stdout, result.stderr)


async def dump(redis):
    """All of Redis, as the commands that would make it again."""
    commands = []
    for key in sorted(await redis.keys()):
        kind = await redis.type(key)
        if kind == "string":
            commands.append(["SET", key, await redis.get(key)])
        elif kind == "list":
            commands.append(["RPUSH", key, *await redis.lrange(key, 0, -1)])
        elif kind == "set":
            commands.append(["SADD", key, *sorted(await redis.smembers(key))])
        elif kind == "hash":
            commands.append(["HSET", key, *_flat(await redis.hgetall(key))])
        elif kind == "zset":
            scored = await redis.zrange(key, 0, -1, withscores=True)
            commands.append(["ZADD", key, *(word for member, score in scored for word in (score, member))])
        elif kind == "stream":
            commands += [["XADD", key, entry, *_flat(fields)] for entry, fields in await redis.xrange(key)]
    return commands


def _flat(fields):
    return [word for pair in fields.items() for word in pair]


def session_of(sender, account="default"):
    return f"agent:main:telegram:{account}:direct:{sender}"


class Desk:
    def __init__(self, fleet, telegram):
        self.fleet, self.telegram, self.redis = fleet, telegram, fleet.redis

    async def clear(self):
        self.release()
        await self.redis.flushall()
        await until(lambda: self.redis.exists("laneway:workers"))
        self.telegram.chats.clear()
        self.telegram.fault = lambda call: None

    async def run(self, *arguments, stdin=None):
        return await laneway(self.fleet, *arguments, stdin=stdin)

    async def ok(self, *arguments, stdin=None):
        output = await self.run(*arguments, stdin=stdin)
        assert output.status == 0, output
        return output

    async def rpc(self, method, **params):
        status, answer = await self.fleet.rpc(method, params)
        assert status == 200, answer
        return answer["payload"]

    async def refusal(self, method, **params):
        status, answer = await self.fleet.rpc(method, params)
        assert 400 <= status < 500, answer
        return answer["error"]["message"]

    async def write(self, text, account="default", **options):
        update = self.telegram.message(text, **options)
        assert await self.telegram.deliver(update, self.fleet.url, account) == 200
        return update

    async def say(self, text, **options):
        """Writes, and waits until all that follows from it is done."""
        update = await self.write(text, **options)
        await self.fleet.idle()
        return update

    async def hold(self, text="hold", **options):
        """Starts a turn that runs until `release`."""
        folder = self.fleet.folder
        (folder / "holding").unlink(missing_ok=True)
        (folder / "hold").touch()
        update = await self.write(text, **options)
        await until((folder / "holding").exists)
        return update

    def release(self):
        (self.fleet.folder / "hold").unlink(missing_ok=True)

    async def journey(self, query):
        return (await self.rpc("traces.find", query=query, limit=1))["journeys"][0]
