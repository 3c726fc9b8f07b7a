"""The example plugin, and through broken copies of it, that the conformance suite can fail."""

import dataclasses
import sys
import tomllib
from pathlib import Path

import pytest
from msgspec.structs import replace

from laneway.channels.base import Received, Rejected
from laneway.channels.outcomes import NotNow, Refused
from laneway.plugins import Plugins
from laneway.testing.conformance import checks

EXAMPLE = Path(__file__).parents[2] / "examples/channel"
sys.path.append(str(EXAMPLE))

from laneway_line.channel import Line, plugin  # noqa: E402
from laneway_line.simulator import LineSimulator  # noqa: E402


@pytest.mark.parametrize("check", checks(plugin, LineSimulator), ids=str)
async def test_conforms(check):
    await check()


def test_is_found_by_its_entry_point(tmp_path, monkeypatch):
    points = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"]["laneway.plugins"]
    (info := tmp_path / "laneway_line-0.1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: laneway-line\nVersion: 0.1.0\n")
    (info / "entry_points.txt").write_text(f"[laneway.plugins]\nline = {points['line']}\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert Plugins.load().channel("line") is plugin


def test_is_as_short_as_the_docs_say():
    assert (
        sum(len((EXAMPLE / "laneway_line" / name).read_text().splitlines()) for name in ("__init__.py", "channel.py"))
        < 150
    )


class Trusting(Line):
    async def receive(self, request):
        try:
            return await super().receive(request)
        except Rejected:
            return Received()


class CountsSeconds(Line):
    def normalize(self, event):
        return super().normalize(replace(event, timestamp=event.timestamp // 1000))


class ForgetsTheKey(Line):
    async def send(self, target, part, key, request):
        self.tries = getattr(self, "tries", 0) + 1
        return await super().send(target, part, f"{key}{self.tries}", request)


class GivesUp(Line):
    async def send(self, *arguments):
        try:
            return await super().send(*arguments)
        except NotNow as error:
            raise Refused(str(error)) from None


class Leaks(Line):
    async def send(self, *arguments):
        try:
            return await super().send(*arguments)
        except Refused:
            raise Refused(str(self.headers)) from None


@pytest.mark.parametrize(
    ("broken", "caught_by"),
    [
        (Trusting, "rejects_forged_requests"),
        (CountsSeconds, "reads_a_direct_message"),
        (ForgetsTheKey, "claims_idempotence_only_where_it_holds"),
        (GivesUp, "classifies_failures"),
        (Leaks, "classifies_failures"),
    ],
)
async def test_the_suite_catches(broken, caught_by):
    (check,) = [c for c in checks(dataclasses.replace(plugin, create=broken), LineSimulator) if str(c) == caught_by]
    with pytest.raises(AssertionError):
        await check()
