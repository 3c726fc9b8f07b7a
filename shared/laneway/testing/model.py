"""A model server on loopback that speaks OpenAI's and Anthropic's API, and answers as a test tells it to."""

import asyncio
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from aiohttp import web

from laneway.models import ANTHROPIC_API, OPENAI_API
from laneway.testing.model_wire import AnthropicDialect, Json, OpenAiDialect, Refusal, Script, text_of

__all__ = ["ModelRun", "ModelSimulator", "Script"]

T = TypeVar("T")
Dialect = type[OpenAiDialect] | type[AnthropicDialect]


@dataclass
class ModelRun:
    """One request that the model accepted. Times are those of `time.monotonic`."""

    number: int
    """From 1."""
    body: Json
    headers: Mapping[str, str]
    connection: object
    """Equal for requests that came over one connection."""
    started: float
    ended: float | None = None
    script: Script | None = None
    deltas: int = 0
    """How many have been sent."""
    finished: bool = False
    """The whole answer was sent."""
    hung_up: bool = False
    """The client left before the end."""

    @property
    def _turn(self) -> list[Json]:
        messages: list[Json] = self.body["messages"]
        answers = [index for index, message in enumerate(messages) if message["role"] == "assistant"]
        return messages[answers[-1] + 1 :] if answers else messages

    @property
    def text(self) -> str:
        """What users said since the last assistant message."""
        return "\n\n".join(filter(None, (text_of(m["content"]) for m in self._turn if m["role"] == "user")))

    @property
    def tool_results(self) -> list[str]:
        """The results since the last assistant message."""
        blocks = [b for m in self._turn for b in (m["content"] if isinstance(m["content"], list) else [m])]
        return [text_of(b["content"]) for b in blocks if b.get("role") == "tool" or b.get("type") == "tool_result"]

    @property
    def system(self) -> str:
        first = self.body["messages"][0]
        return text_of(first["content"] if first["role"] == "system" else self.body.get("system"))


class ModelSimulator:
    """Use it with `async with`, and set `script` to choose the answers."""

    key = "sk-simulated-0123456789"

    def __init__(self, script: Callable[[ModelRun], Script] | None = None) -> None:
        self.script = script or (lambda run: Script(f"Answer {run.number} to: {run.text}"))
        self.runs: list[ModelRun] = []
        self.refusals: list[str] = []
        """Why requests were refused, as the real API would have."""
        self.quirk: Callable[[Json], tuple[int, Any] | None] = lambda body: None
        """Stands in for a stricter server: given a request, the status and the JSON with which to refuse it."""
        self.url = ""

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=32 << 20)
        app.router.add_post("/v1/chat/completions", self._serve)
        app.router.add_post("/v1/messages", self._serve)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=4096).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runner.cleanup()

    def config(self, api: str = OPENAI_API) -> dict[str, Any]:
        """The config that makes `sim/model` every agent's model. `api` may be cut to `openai` or `anthropic`."""
        api = {"openai": OPENAI_API, "anthropic": ANTHROPIC_API}.get(api, api)
        provider = {"baseUrl": f"{self.url}/v1", "apiKey": self.key, "api": api, "models": [{"id": "model"}]}
        return {"models": {"providers": {"sim": provider}}, "agents": {"defaults": {"model": "sim/model"}}}

    async def wait_for(self, predicate: Callable[[], T], timeout_s: float = 30) -> T:
        """Returns the predicate's first true value."""
        deadline = time.monotonic() + timeout_s
        while not (value := predicate()):
            if time.monotonic() > deadline:
                raise TimeoutError(f"The model has had {[run.text for run in self.runs]} and refused {self.refusals}")
            await asyncio.sleep(0.005)
        return value

    async def _serve(self, request: web.Request) -> web.StreamResponse:
        is_anthropic = request.path.endswith("/messages")
        dialect: Dialect = AnthropicDialect if is_anthropic else OpenAiDialect
        headers = request.headers
        if headers.get("authorization") != f"Bearer {self.key}" and not (
            is_anthropic and headers.get("x-api-key") == self.key
        ):
            return self._refuse(dialect, 401, "authentication_error", "the API key is not valid")
        try:
            body = await request.json()
            if not body["model"] or not body["messages"] or (is_anthropic and "anthropic-version" not in headers):
                raise Refusal("the model, the messages or the version header is missing")
            dialect.check(body)
        except (Refusal, ValueError, KeyError, TypeError) as error:
            return self._refuse(dialect, 400, "invalid_request_error", repr(error))
        if refusal := self.quirk(body):
            self.refusals.append(str(refusal[1]))
            return web.json_response(refusal[1], status=refusal[0])
        run = ModelRun(len(self.runs) + 1, body, headers, request.protocol, time.monotonic())
        self.runs.append(run)
        try:
            run.script = self.script(run)
            return await self._answer(request, dialect, run, run.script)
        except ConnectionError:
            run.hung_up = True
            return web.Response()
        except asyncio.CancelledError:
            run.hung_up = not run.finished
            raise
        finally:
            run.ended = time.monotonic()

    def _refuse(self, dialect: Dialect, status: int, code: str, message: str) -> web.Response:
        self.refusals.append(message)
        return web.json_response(dialect.error(code, message), status=status)

    async def _answer(
        self, request: web.Request, dialect: Dialect, run: ModelRun, script: Script
    ) -> web.StreamResponse:
        await asyncio.sleep(script.first_token_s)
        error = dialect.error(script.error_code, script.error_message)
        if script.status != 200:
            return web.json_response(error, status=script.status, headers=script.headers)
        if not run.body.get("stream"):
            run.finished = True
            return web.json_response(dialect.whole(script, run.body), headers=script.headers)
        response = web.StreamResponse(headers={"content-type": "text/event-stream", **script.headers})
        await response.prepare(request)
        for event, is_delta in dialect.events(script, run.body):
            if script.gate and run.deltas == script.gate_after:
                await script.gate.wait()
            if run.deltas == script.error_after:
                await response.write(dialect.frame(error))
            if run.deltas in (script.error_after, script.end_after):
                return response
            await response.write(event)
            run.deltas += is_delta
            if is_delta and script.delta_s:
                await asyncio.sleep(script.delta_s)
        run.finished = True
        return response
