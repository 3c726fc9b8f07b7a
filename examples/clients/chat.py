"""Sends one message and prints the reply as it grows: `LANEWAY_TOKEN=... python chat.py "Hello"`."""

import asyncio
import os
import sys
import uuid

from laneway.client import Client
from laneway.protocol.runs import CHAT_SEND, ChatEvent, ChatSendParams


async def main(message: str) -> int:
    url, shown = os.environ.get("LANEWAY_URL", "http://127.0.0.1:18789"), ""
    async with Client(url, os.environ["LANEWAY_TOKEN"]) as client, client.connect(["python-example"]) as connection:
        run = await connection.call(CHAT_SEND, ChatSendParams("python-example", message, str(uuid.uuid4())))
        async for event in connection:
            if isinstance(event, ChatEvent) and event.run_id == run.run_id:
                text = event.message.content[0].text if event.message else shown
                print(text[len(shown) :], end="", flush=True)
                shown = text
                if event.state != "delta":
                    print(event.error_message or "")
                    return int(event.state != "final")
    return 1


sys.exit(asyncio.run(main(sys.argv[1])))
