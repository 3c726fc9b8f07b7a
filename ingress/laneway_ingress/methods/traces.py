"""What became of a message, from its traces and, while it waits, from the state of the fleet."""

from laneway.envelope import join_key
from laneway.events import ArrivalTrace
from laneway.plugins import Plugins
from laneway.protocol.operations_messages import TRACES_FIND, Journey, TracesFindParams, TracesFindResult
from laneway.store import pairing
from laneway.store.fleet import snapshot
from laneway.store.sessions import read_session
from laneway.store.traces import find_arrivals, read_journeys
from laneway_ingress.gateway.call import Call
from laneway_ingress.journeys.steps import steps_of
from laneway_ingress.journeys.verdicts import Present, judge


async def find(call: Call, params: TracesFindParams) -> TracesFindResult:
    store, traces = call.store, call.settings.config.traces
    arrivals = await find_arrivals(store, params.query.strip(), params.limit)
    if not arrivals:
        if not traces.max_records:
            return TracesFindResult([], "Traces are off. Set traces.maxRecords above 0.")
        return TracesFindResult(
            [],
            "No such message is in the traces. Either it never reached Laneway (`laneway doctor` checks credentials "
            f"and webhooks), or it is older than traces.keep ({traces.keep}) or traces.maxRecords allow.",
        )
    fleet, journeys = await snapshot(store), []
    for arrival, found in zip(arrivals, await read_journeys(store, arrivals), strict=True):
        message, records = arrival.data, found or [arrival]  # the stream may have been trimmed meanwhile
        assert isinstance(message, ArrivalTrace)
        request = (await pairing.pending(store, join_key(message.channel, message.account))).get(message.sender)
        session = await read_session(store, arrival.session)
        present = Present(fleet, session, request.code if request else "", call.settings.lane_setting(session.lane))
        verdict = judge(message, records, present)
        journeys.append(
            Journey(
                id=message.id,
                at=records[0].at,
                session=arrival.session,
                channel=message.channel,
                account=message.account,
                chat=message.chat,
                thread=message.thread,
                sender=message.sender,
                username=message.username,
                message_id=message.message_id,
                status=verdict.status,
                summary=verdict.summary,
                fix=verdict.fix,
                steps=steps_of(message.id, records),
            )
        )
    return TracesFindResult(sorted(journeys, key=lambda journey: -journey.at))


def register(plugins: Plugins) -> None:
    plugins.register_method(TRACES_FIND, find)
