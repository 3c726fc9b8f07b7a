import asyncio
import gc
import logging
import threading

import laneway


async def agent(turn):
    word, _, rest = turn.command_body.partition(" ")
    if word == "hold":
        await asyncio.Event().wait()
    if word == "spend":
        yield laneway.Usage(provider="made", model=rest, input=7, output=3, cost=0.25)
    if word == "fail":
        await fail_in_every_way(rest)
    if word == "keep":
        turn.state["kept"] = "x" * int(rest)
    if word == "recall":
        yield f"{len(turn.state['kept'])} kept "
    if word == "say":
        yield "x" * int(rest)
        return
    if word == "upload":
        yield laneway.File("zeros.bin", bytes(int(rest)))
    for attachment in turn.attachments:
        yield f"{len(await turn.read(attachment))} bytes "
    yield "done"


async def fail_in_every_way(text):
    async def parse():
        int(text)

    thread = threading.Thread(target=int, args=[text])
    thread.start()
    thread.join()
    asyncio.get_running_loop().call_soon(int, text)
    await asyncio.wait([asyncio.create_task(parse())])  # and nobody asks for its exception
    await asyncio.sleep(0)
    gc.collect()
    try:
        async with asyncio.TaskGroup() as group:
            group.create_task(parse())
    except ExceptionGroup as error:
        logging.getLogger("library").warning("it went wrong: %s", error.exceptions[0])
        raise KeyError(text) from error
