"""The runtime with a fake agent, index and clock: no process, no database and no waiting."""

import asyncio
import selectors
from types import SimpleNamespace

import pytest

from agents_app.actions import messages
from agents_app.inputs import MessageInput
from agents_app.process.agent_process import AgentFailure
from agents_app.runtime.journal_writer import JournalWriter
from agents_app.runtime.ports import Ports
from agents_app.runtime.runner import new_message
from agents_app.runtime.supervisor import Supervisor
from agents_app.runtime.transcripts import Destination, TranscriptCheck
from sessions_app.core import clock, paths, records
from sessions_app.core.entries import Kind
from sessions_app.core.errors import Unavailable
from sessions_app.core.injected_text import split_quoted_context
from sessions_app.journal.schema import Opened, Queued, Settings


class VirtualTimeLoop(asyncio.SelectorEventLoop):
    """Where a real loop would sleep, this one moves its clock on."""

    def __init__(self):
        self.now = 0.0
        loop = self

        class Selector(selectors.SelectSelector):
            def select(self, timeout=None):
                assert timeout is not None, "every task waits, and no timer is set"
                loop.now += timeout
                return []

        super().__init__(Selector())

    def time(self):
        return self.now

    def run_in_executor(self, executor, function, *arguments):
        done = self.create_future()
        done.set_result(function(*arguments))
        return done


class FakeAgent:
    """Plays each line of a prompt: SAY text, WAIT seconds, SUBAGENT text, STOP reason or FAIL."""

    accepts_images = True
    stderr = ""
    lost = None

    def __init__(self, world, state, recorder):
        self.world, self.recorder, self.id = world, recorder, state.opened.id
        self.settings, self.session_id = state.turn_settings, ""
        self.process = SimpleNamespace(pid=2**22 + 1, exit_code=None)
        self.turn = None

    async def prepare_workspace(self):
        pass

    async def launch(self):
        self.world.launches += 1

    async def open_new(self):
        self.session_id = f"native-{self.id}"

    async def open_existing(self, native_id):
        self.session_id = native_id

    async def prompt(self, text, images):
        self.world.prompts.setdefault(self.id, []).append(text)
        self.turn = asyncio.create_task(self._play(split_quoted_context(text)[1]))
        return await asyncio.shield(self.turn)

    async def _play(self, script):
        """Like a real agent, it stores the prompt at once and the reply only when it is whole."""
        self.world.stored.add(script)
        reply, stop_reason = "", "end_turn"
        for verb, _, argument in (line.partition(" ") for line in script.splitlines()):
            if verb == "SAY":
                reply += argument
                self.recorder.add_text(Kind.REPLY, argument, "", "")
            elif verb == "SUBAGENT":
                self.recorder.subagent("helper", running=True)
                self.recorder.add_text(Kind.REPLY, argument, "", "helper")
            elif verb == "WAIT":
                await asyncio.sleep(float(argument))
            elif verb == "STOP":
                stop_reason = argument
            elif verb == "FAIL":
                raise AgentFailure("The model failed")
        self.world.stored.add(reply)
        return {"stopReason": stop_reason}

    async def stop_turn(self):
        if self.turn:
            self.turn.cancel()
        return True

    async def end(self):
        return "Exited."


class World:
    """A server's runtime, the agents' stores, and an index that can be locked or broken."""

    def __init__(self, loop):
        self.loop = loop
        self.stored, self.prompts, self.launches = set(), {}, 0
        self.idle, self.stopped, self.journal_writes, self.page_updates = [], [], [], []
        self.unlocked, self.broken = asyncio.Event(), False
        self.unlocked.set()
        self.supervisor = self._new_supervisor()
        self._started = 0

    def _new_supervisor(self):
        supervisor = Supervisor()
        supervisor.ports = Ports(
            transcripts=self,
            tools=None,
            on_journal_write=self.journal_writes.append,
            on_streamed_text=self.page_updates.append,
            on_idle=self.idle.append,
            on_stopped=self.stopped.append,
            make_agent=lambda profile, state, recorder, *_: FakeAgent(self, state, recorder),
        )
        return supervisor

    async def check(self, session_id, segments, position, turn_started_at):
        await self.unlocked.wait()
        if self.broken:
            raise Unavailable("Indexing is paused")
        missing = [each for each in segments if each.text not in self.stored]
        return TranscriptCheck(True, {each.id: Destination(each.subagent, 0) for each in missing})

    def run(self, work):
        return self.loop.run_until_complete(work)

    def wait(self, seconds=1):
        self.run(asyncio.sleep(seconds))

    def start(self, prompt, parent=None, kind="task", **settings):
        self._started += 1
        opened = Opened(
            id=f"{self._started:020x}",
            agent="codex",
            reader="codex",
            kind=kind,
            title="Helper" if parent else "Root",
            workspace={},
            settings=Settings(**settings),
            parent_id=parent and parent.id,
        )

        async def add():
            journal = JournalWriter.create(opened, Queued(message=new_message(prompt)))
            runner = self.supervisor.add(journal, parent)
            runner.run()
            return runner

        return self.run(add())

    def send(self, runner, text):
        self.run(messages.send(runner, new_message(text)))

    def resume(self, runner, text=None):
        self.run(messages.resume(runner, MessageInput(text=text)))

    def load(self, runner):
        return self.run(self.supervisor.load(runner.id))

    def crash_and_restart(self):
        self.stop_tasks()
        self.supervisor = self._new_supervisor()
        self.run(self.supervisor.recover())

    def stop_tasks(self):
        tasks = asyncio.all_tasks(self.loop)
        for task in tasks:
            task.cancel()
        if tasks:
            self.run(asyncio.wait(tasks))

    def kept(self, runner):
        """The entries that the journal supplies, each with the subagent that it belongs to."""
        lines = paths.journal(runner.id).read_bytes().splitlines()
        kept = [each for each in map(records.decode, lines) if each["type"] == "kept"]
        return [(each["session_id"], each["entry"]["text"]) for each in kept]


@pytest.fixture
def world(monkeypatch):
    loop = VirtualTimeLoop()
    virtual_time = SimpleNamespace(time_ns=lambda: int((1_800_000_000 + loop.now) * 1e9))
    monkeypatch.setattr(clock, "time", virtual_time)
    paths.prepare()
    created = World(loop)
    yield created
    created.stop_tasks()
    loop.close()
