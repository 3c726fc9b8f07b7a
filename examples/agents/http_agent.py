"""An agent in a process of its own, behind an OpenAI-compatible URL. It could be written in any language.

Run `uvicorn http_agent:app --port 8000`, then `laneway up --config http_agent.json5`.
"""

import json
from collections import Counter
from collections.abc import AsyncIterator

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import StreamingResponse
from starlette.routing import Route

turns: Counter[str] = Counter()


async def events(session_id: str) -> AsyncIterator[str]:
    turns[session_id] += 1
    for piece in ("This is turn ", str(turns[session_id]), " of our session."):
        yield f"data: {json.dumps({'choices': [{'index': 0, 'delta': {'content': piece}}]})}\n\n"
    yield f"data: {json.dumps({'choices': [{'index': 0, 'delta': {}, 'finish_reason': 'stop'}]})}\n\n"
    yield "data: [DONE]\n\n"


async def complete(request: Request) -> StreamingResponse:
    body = await request.json()
    return StreamingResponse(events(body["user"]), media_type="text/event-stream")


app = Starlette(routes=[Route("/v1/chat/completions", complete, methods=["POST"])])
