"""The README's quick start, as it stands there."""

import asyncio
import json
import re

from laneway.testing import TelegramSimulator
from tests.config.support import laneway
from tests.docs.manual import README, fences
from tests.up import Up


async def test_the_bot_answers_on_telegram_once_its_sender_is_approved(tmp_path):
    (bot,) = fences(README, "python")
    (handler,) = re.findall(r"TELEGRAM_BOT_TOKEN=\S+ scripts/run (\S+)", "".join(fences(README, "sh")))
    (tmp_path / "bot.py").write_text(bot)
    async with TelegramSimulator(bridge=True) as telegram:
        (tmp_path / "laneway.json").write_text(json.dumps({"channels": {"telegram": {"apiRoot": telegram.url}}}))
        with Up(tmp_path, [handler, "--ephemeral"], {"TELEGRAM_BOT_TOKEN": telegram.config()["botToken"]}) as up:
            await asyncio.to_thread(up.wait)
            asked = await asyncio.to_thread(laneway, "agent", "--message", "Hello", cwd=tmp_path)
            assert asked.stdout == "You said **Hello**\n"

            await telegram.deliver(telegram.message("Who is there?"))
            line = await telegram.wait_for(lambda: re.search(r"laneway (pairing approve \w+ \w+)", up.output))
            approved = await asyncio.to_thread(laneway, *line[1].split(), cwd=tmp_path)
            assert approved.returncode == 0, approved.stderr
            await telegram.deliver(telegram.message("Hi"))
            await telegram.wait_for(lambda: len(telegram.texts("1001")) == 3)
            code, _welcome, answer = telegram.bubbles("1001")
            assert line[1].split()[-1] in code.text
            assert answer.source == "You said <b>Hi</b>"
