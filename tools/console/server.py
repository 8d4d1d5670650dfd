"""The console's process: NiceGUI's pages and our routes, behind the guard."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import uvicorn
from fastapi import FastAPI, Request
from nicegui import app, ui
from nicegui import run as workers

from tools.console import pages
from tools.console.channel import Channel
from tools.console.desk import Desk
from tools.console.guard import ROLE, Guard
from tools.console.routes import routes_of
from tools.console.socket_guard import guard_sockets

if TYPE_CHECKING:
    from tools.console.launch import Terms

# The usual loop of Windows cannot watch the run's channel.
_LOOP = "asyncio:SelectorEventLoop" if sys.platform == "win32" else "auto"
_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16">'
    '<path d="M1 9l3-5 5 1 5-1 1 5-4 4-4-2-4 1z" fill="#8fa3b8"/></svg>'
)


def serve(run: Path, terms: Terms, ready: Callable[[], None]) -> None:
    channel = None if terms.channel is None else Channel(terms.channel)
    desk = Desk(run, channel)

    @ui.page("/")
    def page(request: Request) -> None:
        pages.build(desk, request.scope[ROLE])

    def start() -> None:
        desk.listen()
        gc.freeze()
        gc.enable()
        ready()

    site = FastAPI(routes=[*routes_of(desk)], openapi_url=None)
    app.on_startup(start)
    workers.setup = lambda: None  # We need no pool of processes, whose semaphores would leak.
    # With no history of messages, a page that reconnects after missing any loads afresh.
    ui.run_with(
        site,
        title="neohil",
        favicon=_ICON,
        dark=True,
        tailwind=False,
        binding_refresh_interval=None,
        reconnect_timeout=20.0,
        message_history_length=0,
        gzip_middleware_factory=None,
        show_welcome_message=False,
    )
    app.config.socket_io_js_transports = ["websocket"]
    guard_sockets()
    config = uvicorn.Config(
        Guard(site, terms.tokens, terms.names, terms.loopback),
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=1,
        loop=_LOOP,
    )
    uvicorn.Server(config).run([terms.listener])
