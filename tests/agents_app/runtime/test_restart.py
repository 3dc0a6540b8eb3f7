"""What survives when the server stops or is killed."""

import shutil
import signal

import pytest

from tests.support.yard import until

LONG_COMMAND = "RUN sleep 600"


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_stopping_the_server_leaves_no_process_and_loses_nothing(scripted, ending):
    running, streaming = scripted.start(LONG_COMMAND), scripted.start("SLOW 200")
    scripted.act(running, "messages", text="RECALL")
    until(lambda: scripted.processes("sleep"))
    scripted.wait_for_chunk(streaming)

    scripted.restart(ending)

    assert {scripted.session(each)["reason"] for each in (running, streaming)} == {"interrupted"}
    assert scripted.texts(streaming)[0].startswith("chunk0 chunk1")
    scripted.act(running, "resume")
    scripted.wait(running, "completed")
    assert scripted.texts(running) == [f"RECALLED: {LONG_COMMAND}"]


def test_statuses_and_transcripts_survive_deleting_the_cache(scripted):
    done, paused = scripted.start("SAY one\nRUN echo two"), scripted.start("SLOW 200")
    scripted.wait(done, "completed")
    scripted.wait_for_chunk(paused)
    scripted.act(paused, "pause")
    before = {each: scripted.server.messages(each) for each in (done, paused)}
    scripted.server.stop()
    shutil.rmtree(scripted.yard.own / "cache")

    scripted.serve()

    until(lambda: len(scripted.server.sessions()) == 2)
    assert [scripted.session(each)["status"] for each in before] == ["completed", "paused"]
    assert {each: scripted.server.messages(each) for each in before} == before
