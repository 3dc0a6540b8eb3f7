import json

import pytest

from sessions_app import transcript
from sessions_app.indexing.state import store_locations
from sessions_app.models import SourceRow
from tests.support import stores


def said(role, content, **fields):
    return {"role": role, "blocks": [{"type": "text", "content": content}], **fields}


def answer(content, prompt_tokens=100, **fields):
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": 10}
    return said("assistant", content, usage=usage) | fields


def delegation(prompt, **block):
    call = {"type": "tool", "id": f"call {prompt}", "name": "Task", "result": "Done."}
    call["parameters"] = json.dumps({"prompt": prompt, "subagent_type": "reviewer"})
    child = {"type": "subagent", "subagentName": "reviewer", "status": "completed", **block}
    return answer("", blocks=[call, child] if block else [call])


def write_json(yard, name, id, *messages, minutes=(0, 9), folder=".wave/sessions"):
    started, ended = (f"2025-11-21T08:{minute:02}:00.000Z" for minute in minutes)
    metadata = {"workdir": "/home/dev/shop", "startedAt": started, "lastActiveAt": ended}
    path = yard.home / folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"id": id, "messages": messages, "metadata": metadata}))
    return path


def write_lines(yard, name, *records, folder="home-dev-shop"):
    path = yard.home / ".wave/projects" / folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def parent_of(native_id):
    child = stores.session(native_id)
    return child.parent.native_id, "guessed" if child.parent_guessed else "known"


def test_a_parent_matched_by_prompt_alone_is_marked_as_guessed(yard, indexed):
    yard.copy_home(stores.FIXTURES / "samples/home")
    indexed()
    nested = stores.session("c47a90b3-e518-4d2c-a6f9-03d89c0d1e2f")
    assert (nested.depth, nested.parent_guessed) == (2, False)
    assert parent_of("6b19f0d4-27ce-4853-9fa1-c4e07d3b5a82")[1] == "guessed"


def test_messages_that_a_compaction_repeats_show_once(yard, indexed):
    yard.copy_home(stores.FIXTURES / "samples/home")
    indexed()
    kinds = [kind for kind, _ in stores.said("e2a85c17-9b3d-4f60-a7c4-1d5e8f2b6093")]
    assert kinds == ["prompt", "thinking", "call", "result", "reply", "compaction", "notice"]


def test_embedded_subagents_become_sessions_at_any_depth(yard, indexed):
    inner = [said("user", "Run tests"), answer("Green", 7)]
    outer = [said("user", "Review"), delegation("Run tests", subagentId="inner", messages=inner)]
    asked = delegation("Review", subagentId="outer", messages=outer)
    write_json(yard, "session_1.json", "main", said("user", "Go"), asked)
    indexed()
    assert (parent_of("outer"), parent_of("inner")) == (("main", "known"), ("outer", "known"))
    assert [stores.tokens(each)[0] for each in ("main", "outer", "inner")] == [100, 100, 7]
    assert stores.said("inner") == [("prompt", "Run tests"), ("reply", "Green")]
    assert stores.session("inner").parent_call is not None


@pytest.mark.parametrize(("block", "link"), [({}, "guessed"), ({"sessionId": "child"}, "known")])
def test_a_subagent_both_embedded_and_in_a_file_counts_once(yard, indexed, block, link):
    messages = [said("user", "Review"), answer("Fine", 7)]
    asked = delegation("Review", subagentId="in-memory", messages=messages, **block)
    write_json(yard, "session_1.json", "main", said("user", "Go"), asked)
    write_json(yard, "subagent_session_2.json", "child", *messages, minutes=(1, 2))
    indexed()
    assert stores.listed() == ["child", "main"]
    assert parent_of("child") == ("main", link)
    assert (stores.tokens("main")[0], stores.tokens("child")[0]) == (100, 7)


def test_messages_that_a_compression_carries_into_a_new_file_are_counted_once(yard, indexed):
    kept = [said("user", "More"), answer("Second", 200)]
    summary = {"role": "assistant", "blocks": [{"type": "compress", "content": "So far"}]}
    write_json(yard, "session_1.json", "before", said("user", "Go"), answer("First"), *kept)
    write_json(yard, "session_2.json", "after", summary, *kept, answer("Third", 5), minutes=(0, 20))
    indexed()
    assert (stores.tokens("before")[0], stores.tokens("after")[0]) == (300, 5)


def test_the_earliest_form_is_read(yard, indexed):
    attributes = {"id": "c1", "name": "Bash", "success": False}
    call = {"type": "tool", "parameters": '{"command": "ls"}', "attributes": attributes}
    messages = [said("user", "List"), {"role": "assistant", "blocks": [call]}]
    path = write_json(yard, "session_1.json", "old", folder=".wave-code/sessions")
    path.write_text(json.dumps({"id": "old", "state": {"messages": messages}}))
    indexed()
    assert stores.said("old")[1] == ("call", "Bash ls")
    assert stores.entries("old")[2].failed


def test_a_rewritten_file_is_followed_and_exported_unchanged(yard, indexed):
    write_json(yard, "session_1.json", "main", said("user", "Go"), minutes=(0, 1))
    indexed()
    epoch = stores.session("main").epoch
    path = write_json(yard, "session_1.json", "main", said("user", "Go"), answer("Done"))
    indexed()
    assert stores.said("main") == [("prompt", "Go"), ("reply", "Done")]
    assert stores.session("main").epoch == epoch
    assert transcript.native_export(stores.session("main")) == json.loads(path.read_text())


def test_other_prefixes_are_reported_until_they_are_configured(yard, indexed):
    asked = delegation("Review", sessionId="child")
    write_json(yard, "run_1.json", "main", said("user", "Go"), asked)
    write_json(yard, "run_sub_2.json", "child", said("user", "Review"))
    indexed()
    messages = [problem.message for place in store_locations() for problem in place.problems]
    assert len(messages) == 2 and "session_prefix" in messages[0]
    yard.write_config('[wave]\nsession_prefix = "run_"\nsubagent_prefix = "run_sub_"')
    indexed()
    assert parent_of("child") == ("main", "known")
    assert stores.session("child").kind == "subagent"


def test_an_extra_store_may_be_the_folder_of_files_itself(yard, indexed):
    write_json(yard, "session_1.json", "main", said("user", "Go"), folder="copied")
    yard.write_config('[[stores]]\nagent = "wave"\npath = "~/copied"\nlabel = "laptop"')
    indexed()
    assert stores.session("main").store_label == "laptop"


def test_each_jsonl_layout_gives_its_tree(yard, indexed):
    header = {"__meta__": True, "sessionType": "subagent", "parentSessionId": "main"}
    calls = delegation("In a folder", sessionId="foldered"), delegation("By prompt")
    write_lines(yard, "main.jsonl", said("user", "Go"), *calls)
    write_lines(yard, "subagent/foldered.jsonl", said("user", "In a folder"))
    write_lines(yard, "headed.jsonl", header, said("user", "With a header"))
    write_lines(yard, "subagent-prompted.jsonl", said("user", "By prompt"))
    write_lines(yard, "subagent-elsewhere.jsonl", said("user", "By prompt"), folder="home-dev-app")
    indexed()
    assert parent_of("foldered") == parent_of("headed") == ("main", "known")
    assert parent_of("prompted") == ("main", "guessed")
    assert stores.session("elsewhere").parent is None


def test_the_directory_of_a_file_without_a_header_is_inferred(yard, indexed):
    project = yard.home / "my-shop/web app"
    project.mkdir(parents=True)
    encoded = str(project)[1:].replace("/", "-").replace(" ", "_")
    write_lines(yard, "on-disk.jsonl", said("user", "Go"), folder=encoded)
    write_lines(yard, "rewound.jsonl", said("user", "Go"))
    write_lines(yard, "sibling.jsonl", {"type": "metadata", "workdir": "/home/dev-shop"})
    write_lines(yard, "nowhere.jsonl", said("user", "Go"), folder="no-such-place")
    indexed()
    directories = [stores.session(name).cwd for name in ("on-disk", "rewound", "nowhere")]
    assert directories == [str(project), "/home/dev-shop", ""]


@pytest.mark.parametrize(("prompt_tokens", "uncached"), [(1000, 100), (30, 30)])
def test_input_excludes_the_cache_whichever_way_it_was_reported(
    yard, indexed, prompt_tokens, uncached
):
    reply = answer("Hi", prompt_tokens)
    reply["usage"] |= {"cache_read_input_tokens": 800, "cache_creation_input_tokens": 100}
    write_lines(yard, "main.jsonl", said("user", "Go"), reply)
    indexed()
    assert stores.tokens("main") == (uncached, 800, 10)


def test_injected_text_is_context_and_unknown_blocks_are_counted(yard, indexed):
    novel = answer("Hi")
    novel["blocks"].append({"type": "hologram", "content": {"frames": 3}})
    write_lines(yard, "main.jsonl", said("user", "Rules", isMeta=True), said("user", "Go"), novel)
    indexed()
    assert stores.said("main") == [("context", "Rules"), ("prompt", "Go"), ("reply", "Hi")]
    assert SourceRow.objects.get().unknown_types == {"block hologram": 1}


def test_token_counts_that_a_gateway_sent_as_strings_count(yard, indexed):
    usage = {"prompt_tokens": "120", "completion_tokens": "7", "cache_read_input_tokens": "20"}
    write_lines(yard, "main.jsonl", said("user", "Go"), answer("Done", usage=usage))
    indexed()
    assert stores.tokens("main") == (100, 20, 7)
