"""Serves MCP with the official SDK, once for all agents. The SDK is large, so it loads when the first one connects."""

import asyncio
import contextlib
import importlib
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from starlette.types import Receive, Scope, Send

from observer import __version__
from observer.daemon.api import callers_folder
from observer.daemon.tools import DEFINITIONS, Tools
from observer.distill.llm.prompts import load_prompt
from observer.memory.facade import Memory
from observer.records.problems import ObserverError

if TYPE_CHECKING:
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager


class Mcp:
    def __init__(self, memory: Memory, after_hooks: Callable[[], Awaitable[None]]) -> None:
        self._memory, self._after_hooks = memory, after_hooks
        self._serving: asyncio.Task[None] | None = None
        self._manager: asyncio.Future[StreamableHTTPSessionManager] = asyncio.get_running_loop().create_future()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._serving = self._serving or asyncio.create_task(self._serve())
        await self._after_hooks()
        await (await asyncio.shield(self._manager)).handle_request(scope, receive, send)

    async def close(self) -> None:
        if self._serving:
            self._serving.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await self._serving

    async def _serve(self) -> None:
        try:
            await asyncio.to_thread(importlib.import_module, "mcp.server.streamable_http_manager")
            manager = _session_manager(self._memory)
        except Exception as error:
            self._manager.set_exception(error)
            return
        async with manager.run():
            self._manager.set_result(manager)
            await asyncio.Event().wait()


def _session_manager(memory: Memory) -> "StreamableHTTPSessionManager":
    from mcp import types
    from mcp.server.lowlevel import Server
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

    listing = types.ListToolsResult(tools=[types.Tool.model_validate(definition) for definition in DEFINITIONS])

    async def list_tools(*_: Any) -> types.ListToolsResult:
        return listing

    async def call_tool(context: Any, call: types.CallToolRequestParams) -> types.CallToolResult:
        request, failed = context.request, True
        tools = Tools(memory, callers_folder(request), request.headers.get("x-observer-agent", ""))
        try:
            text, failed = await tools.call(call.name, call.arguments or {}), False
        except ObserverError as error:
            text = str(error)
        return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=failed)

    server = Server(
        "observer",
        version=__version__,
        instructions=load_prompt("mcp-instructions.md", memory.home),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    # Host and Origin are checked for every route, in `access`.
    return StreamableHTTPSessionManager(server, json_response=True, stateless=True)
