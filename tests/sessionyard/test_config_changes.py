from tests.support.claude_store import Transcript
from tests.support.yard import until


def add_store(yard):
    """A store in another home, and the config that names it, without a label."""
    Transcript(yard.folder / "laptop", "/home/dev/orchard").prompt("Prune the pears")
    return f'[[stores]]\nagent = "claude-code"\npath = "{yard.folder}/laptop/.claude"\n'


def test_a_store_added_to_the_config_is_read_without_a_restart(yard):
    server = yard.serve()

    yard.write_config(add_store(yard))

    [session] = until(server.sessions)
    assert session["store_label"] == f"{yard.folder}/laptop/.claude"


def test_a_mistake_in_the_config_is_named_while_indexing_goes_on(yard):
    server = yard.serve()

    yard.write_config('[[stores]]\nagent = "codex"\n')

    until(lambda: "stores (item 1).path is required" in server.http.get("/sources/").text)
    Transcript(yard.home, yard.home).prompt("Still indexed")
    assert until(server.sessions)[0]["title"] == "Still indexed"
    yard.write_config("")
    until(lambda: "not applied" not in server.http.get("/").text)
