"""An MCP server for tests: on stdio, or over HTTP if given a port."""

import os
import sys

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("shop", log_level="CRITICAL")


@server.tool(name="stock.count")
def count(item: str, context: Context) -> str:
    """How many are left."""
    return f"3 {item}, key {context.request_context.meta['laneway/idempotencyKey']}"


@server.tool()
def caller(context: Context) -> str:
    request = context.request_context.request
    return request.headers["x-team"] if request else f"{os.environ['TEAM']}{os.environ.get('PRIVATE', '')}"


@server.tool()
def refuse() -> str:
    raise ToolError("Sold out.")


@server.tool()
def die() -> str:
    os._exit(1)


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
