"""What a plugin's channel may get wrong in an `Inbound`, since nothing checks a struct as it is made."""

import re

import pytest
from msgspec.structs import replace
from prometheus_client import REGISTRY
from structlog.testing import CapturingLogger

from laneway.channels.base import Received
from laneway.envelope import Attachment, Quote, Sender
from tests.queueing.desk import inbound


def unreadable():
    return REGISTRY.get_sample_value("laneway_admissions_total", {"channel": "telegram", "outcome": "unreadable"})


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"sender": Sender("1", None)}, "$.sender.name"),
        ({"sender": Sender(1)}, "$.sender.id"),
        ({"text": b"walnut"}, "$.text"),
        ({"text": "walnut \ud83c", "quote": Quote(7)}, "$.quote.messageId"),
        ({"attachments": (Attachment("photo", "a"),)}, "$.attachments[0].kind"),
        ({"mentioned": re.match("w", "walnut")}, "re.Match"),
        ({"timestamp_ms": 1_768_713_540.5}, "$.timestampMs"),
        ({"timestamp_ms": 1_768_713_540_000_000}, "$.timestampMs"),
    ],
)
async def test_it_is_logged_and_counted_and_its_session_goes_on(open_desk, monkeypatch, fields, named):
    desk, log = open_desk(), CapturingLogger()
    monkeypatch.setattr("laneway_ingress.admission.log", log)
    before = unreadable()
    batch = Received([inbound("before"), replace(inbound("walnut"), **fields), inbound("after")])
    await desk.admission.receive(desk.admission.doors["telegram", "default"], batch)
    assert await desk.turn_texts() == [["before", "after"]]
    assert unreadable() == before + 1
    [line] = log.calls
    assert (line.method_name, line.kwargs["account"]) == ("error", "telegram:default")
    assert named in str(line.kwargs["error"])
    assert "walnut" not in str(line)


async def test_half_a_surrogate_pair_and_a_list_for_a_tuple_are_put_right(open_desk):
    desk = open_desk()
    await desk.write("lemon \ud83c", attachments=[Attachment("image", "a")])
    [begun] = await desk.run_all()
    message = begun.items[0][0].message
    assert (message.text, message.attachments) == ("lemon \ufffd", (Attachment("image", "a"),))
