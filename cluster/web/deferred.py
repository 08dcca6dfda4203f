"""Adds routes at the first request for one, since their imports would double a pool's time to start."""

import threading
from collections.abc import Callable

import anyio.to_thread
from fastapi import APIRouter, FastAPI
from starlette.types import Receive, Scope, Send


class Deferred:
    def __init__(self, app: FastAPI, prefixes: tuple[str, ...], routes: Callable[[], APIRouter]) -> None:
        self._app = app
        self._prefixes = prefixes
        self._routes = routes
        self._lock = threading.Lock()
        self._is_loaded = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not self._is_loaded and scope.get("path", "").startswith(self._prefixes):
            await anyio.to_thread.run_sync(self.load)
        await self._app(scope, receive, send)

    def load(self) -> None:
        with self._lock:
            if not self._is_loaded:
                self._app.include_router(self._routes())
                self._is_loaded = True
