"""Connects the runtime to the index and the delegation tools when the server starts."""

from agents_app.actions import index_client, service
from agents_app.actions.autosave import Autosaver
from agents_app.delegation.gateway import gateway
from agents_app.runtime.ports import Ports
from agents_app.runtime.supervisor import supervisor
from sessions_app.core import hub
from sessions_app.indexing.service import indexer

_autosaver = Autosaver()


async def start(base_url: str) -> None:
    gateway.base_url = base_url
    supervisor.ports = Ports(
        transcripts=index_client.IndexedTranscripts(),
        tools=gateway,
        on_journal_write=indexer.journal_changed,
        on_streamed_text=hub.publish_streamed,
        on_idle=_autosaver.save_idle,
        on_stopped=_autosaver.save,
    )
    await service.recover()


async def stop() -> None:
    await supervisor.stop()
    await _autosaver.finish()
    await gateway.close()
