import asyncio

from laneway.client import Client
from laneway.protocol.operations_messages import TRACES_FIND, TracesFindParams
from laneway.protocol.runs import CHAT_SEND, ChatSendParams
from laneway.testing import Script
from tests.fleet import TOKEN


async def test_a_trace_names_the_bound_on_all_lanes_where_a_wider_lane_would_not_help(fleet, model):
    model.script = lambda run: Script("never", gate=asyncio.Event())
    await fleet.start(model.config(), {"agents": {"defaults": {"maxConcurrent": 1}}})
    async with Client(fleet.url, TOKEN) as client:
        for session in ("running", "waiting"):
            await client.call(CHAT_SEND, ChatSendParams(session, "hi", session))
        await model.wait_for(lambda: model.runs)
        [journey] = (await client.call(TRACES_FIND, TracesFindParams("agent:main:waiting"))).journeys
    assert "1 of 1 slots taken, 1 waiting" in journey.summary
    assert journey.fix == "Raise agents.defaults.maxConcurrent."
