"""One fleet with simulated platforms and a model, for all the tests of a module."""

import contextlib
import itertools

from laneway.testing import ModelSimulator, Script
from tests.fleet import Fleet


class Stage:
    def __init__(self, fleet, model, simulators):
        self.fleet, self.model, self.simulators = fleet, model, simulators
        self._scripts, self._numbers = {}, itertools.count(2001)
        model.script = self._script

    def person(self):
        """A sender who has not written yet."""
        return str(next(self._numbers))

    def cue(self, *scripts):
        """A text that the model answers with these scripts, one for each run. The last is repeated."""
        cue = f"cue{next(self._numbers)}x"
        self._scripts[cue] = [Script(each) if isinstance(each, str) else each for each in scripts]
        return cue

    def runs(self, cue):
        return [run for run in self.model.runs if self._cue_of(run) == cue]

    async def say(self, simulator, text, *, account="default", ingress=None, **how):
        update = simulator.message(text, **{"sender": self.person()} | how)
        ingress = ingress or next(each for each in self.fleet.ingresses if each.alive)
        assert await simulator.deliver(update, ingress.url, account) == 200
        return update

    async def shows(self, simulator, update, texts, timeout=30):
        """Waits until the update's chat holds exactly these texts."""
        with contextlib.suppress(TimeoutError):
            await simulator.wait_for(lambda: simulator.texts(update.chat) == texts, timeout)
        assert simulator.texts(update.chat) == texts, self.fleet.logs[-4000:]

    def _cue_of(self, run):
        said = str([message for message in run.body["messages"] if message["role"] == "user"])
        return max((cue for cue in self._scripts if cue in said), key=said.rfind, default=None)

    def _script(self, run):
        cue = self._cue_of(run)
        scripts = self._scripts.get(cue, [Script("Hello.")])
        return scripts[min(len(self.runs(cue)), len(scripts)) - 1]


@contextlib.asynccontextmanager
async def staged(folder, simulators, configure, **processes):
    """`configure()` gives the config once the simulators listen."""
    async with contextlib.AsyncExitStack() as stack:
        model = await stack.enter_async_context(ModelSimulator())
        for simulator in simulators:
            await stack.enter_async_context(simulator)
        fleet = await stack.enter_async_context(Fleet(folder))
        await fleet.start(model.config(), {"agents": {"defaults": {"maxConcurrent": 100}}}, configure(), **processes)
        yield Stage(fleet, model, {simulator.channel: simulator for simulator in simulators})
        assert "Traceback" not in fleet.logs, fleet.logs
