"""Daphne, with backpressure, and asleep while nothing happens. This installs Twisted's reactor."""

import asyncio
from typing import Any

from daphne.server import Server, reactor

_MAX_UNSENT_BYTES = 2 * 2**20
_REAP_SECONDS = 1
_TIMEOUT_CHECK_SECONDS = 7  # the limits that it checks are 20 s: to connect, and between pings


class PacedServer(Server):  # type: ignore[misc]
    """Daphne's two checkers run for ever; here each runs only while it has something to check."""

    _is_reaping = _is_checking_timeouts = True  # `run` starts both

    async def handle_reply(self, protocol: Any, message: dict[str, Any]) -> None:
        """Daphne buffers whatever a slow client does not take; this makes the sender wait."""
        if message["type"] in ("http.response.body", "websocket.send"):
            pause = 0.005
            while _unsent_bytes(protocol) > _MAX_UNSENT_BYTES:
                await asyncio.sleep(pause)
                pause = min(2 * pause, 0.5)
        await super().handle_reply(protocol, message)

    def listen_success(self, port: Any) -> None:
        super().listen_success(port)
        self.http_factory.stopFactory()  # ends only Twisted's unread access log, and its clock

    def protocol_connected(self, protocol: Any) -> None:
        super().protocol_connected(protocol)
        self._check_timeouts_later()

    def protocol_disconnected(self, protocol: Any) -> None:
        super().protocol_disconnected(protocol)
        self._reap_later()

    def create_application(self, protocol: Any, scope: dict[str, Any]) -> Any:
        queue = super().create_application(protocol, scope)
        if queue is not None:
            self.connections[protocol]["application_instance"].add_done_callback(self._reap_later)
        return queue

    def application_checker(self) -> None:
        self._is_reaping = any(map(_has_ended, self.connections.values()))
        if self._is_reaping:
            super().application_checker()  # which schedules the next call

    def timeout_checker(self) -> None:
        self._is_checking_timeouts = False
        if self.connections:
            self._check_timeouts_later()
        for protocol in list(self.connections):
            protocol.check_timeouts()

    def _reap_later(self, *_: object) -> None:
        if not self._is_reaping:
            self._is_reaping = True
            reactor.callLater(_REAP_SECONDS, self.application_checker)

    def _check_timeouts_later(self) -> None:
        if not self._is_checking_timeouts:
            self._is_checking_timeouts = True
            reactor.callLater(_TIMEOUT_CHECK_SECONDS, self.timeout_checker)


def _has_ended(connection: dict[str, Any]) -> bool:
    """Whether its client or its application has."""
    application = connection.get("application_instance")
    return "disconnected" in connection or bool(application and application.done())


def _unsent_bytes(protocol: Any) -> int:
    transport = protocol.transport
    if transport is None or not transport.connected:
        return 0
    return int(len(transport.dataBuffer) - transport.offset + transport._tempDataLen)
