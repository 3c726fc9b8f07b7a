"""Runs and sends that come through the gateway, and go to a chat on a channel."""

from msgspec.structs import replace

from laneway.outgoing import Template, Upload
from tests.queueing.desk import HOUR_MS, inbound


def by_api(desk, text):
    envelope = desk.admission.route(inbound(text))
    return replace(envelope, receipt=envelope.id)


async def test_an_accounts_debounce_and_sender_limit_are_for_people_alone(open_desk):
    config = {"limits": {"senderPerMinute": 1}, "messages": {"inbound": {"debounceMs": HOUR_MS}}}
    desk = open_desk(config, {"channels": {"telegram": {"rateLimit": True, "coalesceSameSenderDms": True}}})
    assert [await desk.admission.submit(by_api(desk, text), authorized=False) for text in "abc"] == ["queued"] * 3
    assert [await desk.write(text) for text in "de"] == ["debounced", "too_fast"]


async def test_the_transcript_says_which_files_and_template_were_sent(open_desk):
    desk = open_desk()
    body = {"type": "body", "parameters": [{"type": "text", "text": "Friday"}]}
    await desk.admission.notify(by_api(desk, "Your bill"), [Upload("bill.pdf", "application/pdf", b"%PDF")])
    await desk.admission.notify(by_api(desk, ""), [Template("delivery_date", "en", (body,))])
    await desk.write("Which day?")
    [begun] = await desk.run_all()
    first, second = (each.text for each in begun.history)
    assert first == "Your bill\n[Sent the file bill.pdf]"
    assert second.startswith("[Sent the template delivery_date with ")
    assert "Friday" in second
