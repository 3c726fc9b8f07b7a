"""A shopping list for each session, kept in `turn.state`. Run it with `laneway up plain_handler:agent`."""

from collections.abc import AsyncIterator

import laneway


async def agent(turn: laneway.Turn) -> AsyncIterator[laneway.Event]:
    items = turn.state.setdefault("items", [])
    match turn.command_body.split(maxsplit=1):
        case ["add", item]:
            items.append(item)
            yield f"Added **{item}**. That makes {len(items)}."
        case ["export"] if items:
            yield "Here is your list."
            yield laneway.File("list.txt", "\n".join(items).encode())
        case _:
            yield "Say `add milk`, then `export`."
