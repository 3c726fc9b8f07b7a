import json
import subprocess
import sys

import pytest

from laneway.testing import Script, TelegramSimulator
from tests.deploy.support import REDIS_PASSWORD, start_shipped
from tests.fleet import TOKEN, until
from tests.operations.support import dump


@pytest.mark.real_redis
async def test_debug_logs_carry_ids_and_neither_text_nor_secrets(fleet, telegram, model):
    model.script = lambda run: (
        Script(status=400, error_message=f"{run.text} {model.key}") if "bad" in run.text else Script("a pecan")
    )
    async with TelegramSimulator() as gone:
        await gone.stop_listening()
        accounts = {"default": telegram.config(), "gone": gone.config(botToken="77:token-of-the-one-that-is-gone")}
        await start_shipped(
            fleet,
            model.config(),
            {
                "logging": {"level": "debug"},
                "channels": {"telegram": {"accounts": accounts}},
                "agents": {"list": [{"id": "main"}, {"id": "own", "handler": "tests.deploy.bot:agent"}]},
                "bindings": [{"agentId": "own", "match": {"channel": "telegram", "peer": {"kind": "dm", "id": "1"}}}],
            },
        )
        telegram.fail("refused", chat="4")
        for sender, text in enumerate(["fail walnut", "good walnut", "bad walnut", "refused walnut"], 1):
            assert await telegram.deliver(telegram.message(text, sender=str(sender)), fleet.url) == 200
        assert await telegram.deliver(telegram.message("walnut", sender="5"), fleet.url, "gone") == 200
        assert (await fleet.rpc("status", token="a-wrong-token-0123456789"))[0] == 401
        await telegram.wait_for(lambda: all(telegram.texts(chat) for chat in "123"))
        await until(lambda: "dead letter" in fleet.logs and "is parked" in fleet.logs)
    failed = next(turn for turn in await fleet.traces("turn") if "KeyError" in turn["data"].get("error", ""))
    shown = [str(await dump(fleet.redis)), *[(await each.get("/metrics"))[1] for each in (fleet.ingress, fleet.worker)]]
    for command in ("doctor", "status --json", "trace --json -n 50", "dead-letters list --json"):
        _, out, err = await fleet.cli(*command.split())
        assert out, err
        shown += out, err
    fleet.redis_process.kill()
    assert await telegram.deliver(telegram.message("walnut"), fleet.url) == 503
    await until(lambda: "waiting for Redis" in fleet.worker.log)

    secrets = (TOKEN, "a-wrong-token", REDIS_PASSWORD, telegram.token, telegram.secret, "token-of-the", model.key)
    assert [word for word in ("walnut", "pecan", *secrets) if word in fleet.logs] == []
    assert [word for word in secrets if word in "".join(shown)] == []
    lines = [json.loads(line) for process in (fleet.ingress, fleet.worker) for line in process.log.splitlines()]
    assert all({"event", "level", "timestamp"} <= line.keys() for line in lines)
    ids = {"run": failed["data"]["run"], "session": failed["session"], "messages": failed["data"]["ids"]}
    of_turn = {line["event"].partition(":")[0]: line for line in lines if ids.items() <= line.items()}
    assert {"the agent failed", "it went wrong", "a turn ended"} <= of_turn.keys()
    assert all(part in of_turn["the agent failed"]["exception"] for part in ("ValueError", "KeyError", "int(text)"))
    events = [line["event"] for line in lines]
    for start in ("a thread failed", "Exception in callback", "Task exception was never retrieved"):
        assert any(event.startswith(start) for event in events), start
    assert "walnut" in failed["data"]["error"]  # the trace, which needs a token, has the whole error


def test_error_text_can_be_asked_for_and_still_hides_secrets():
    program = """
from laneway import log
log.configure(log.Logging(error_text=True))
log.register_secret("hunter2-hunter2")
error = ValueError("walnut hunter2-hunter2")
log.get_logger().error("failed", error=error, exc_info=error)
"""
    line = json.loads(subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stderr)
    assert line["error"] == line["exception"] == "ValueError: walnut [secret]"


def test_text_in_a_readable_log_neither_commands_the_terminal_nor_passes_for_an_entry():
    program = """
import logging
from laneway import log
log.configure(log.Logging(format="text", error_text=True))
text = "a\\x1b[2J\\x9b\\u202e\\nforged\\u2028forged"
log.get_logger().error(text, name="\\x1b[2J", error=ValueError(text), exc_info=ValueError(text))
logging.getLogger("a.handler").warning(text)
"""
    written = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stderr.decode()
    assert "forged" in written
    assert all(line.isprintable() and not line.startswith("forged") for line in written.splitlines())
