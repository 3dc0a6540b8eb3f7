import json
import random
import shutil
import stat
import zipfile

import pytest

from sessions_app.core.errors import TooLarge, UserError
from tests.support.bundles import export, files, problems, receipt, replay, reseal, zipped
from tests.support.yard import CHECKOUT

SAMPLES = CHECKOUT / "tests/fixtures/samples"
HOME_BUNDLE = SAMPLES / "home/.openagents/sessions/100000-075bcd15"


def names(found, path):
    return any(problem.startswith(f"{path}:") for problem in found)


@pytest.mark.parametrize("privacy", ["full", "redacted", "hashes"])
def test_every_level_verifies_as_a_folder_a_zip_and_a_zipped_folder(shop, out, yard, privacy):
    top = export(shop, out, privacy)
    wrapped = {f"out/{name}": content for name, content in files(out).items()}

    assert problems(out) == problems(top) == []
    assert problems(zipped(yard.folder / "plain.zip", files(out))) == []
    assert problems(zipped(yard.folder / "wrapped.zip", wrapped)) == []


def test_any_changed_byte_fails_and_names_its_file(top, out):
    chance = random.Random(1)
    for name, content in files(out).items():
        for place in (0, len(content) - 1, *chance.sample(range(len(content)), 12)):
            changed = bytearray(content)
            changed[place] ^= chance.randrange(1, 256)
            (out / name).write_bytes(changed)
            assert names(problems(out), name), (name, place)
        (out / name).write_bytes(content)


@pytest.mark.parametrize(
    ("old", "new"),
    [(b"}\n", b"}\n\n"), (b"\n  ", b"\n \t"), (b'"signature": null', b'"signature": "sig:x"')],
)
def test_any_change_to_a_receipt_fails(top, out, old, new):
    path = top / "RECEIPT.json"
    path.write_bytes(new.join(path.read_bytes().rsplit(old, 1)))

    assert names(problems(out), f"{top.name}/RECEIPT.json")


def test_any_missing_file_fails_and_is_named(top, out):
    for name, content in files(out).items():
        (out / name).unlink()
        assert names(problems(out), name), name
        assert names(problems(top), name), name
        (out / name).write_bytes(content)


def test_any_missing_session_fails_and_is_named(top, out, yard):
    for folder in list(out.iterdir()):
        folder.rename(yard.folder / "aside")
        assert names(problems(out), f"{folder.name}/RECEIPT.json")
        (yard.folder / "aside").rename(folder)


@pytest.mark.parametrize("name", ["{top}/extra.txt", "{top}/below/extra.txt", "extra.txt"])
def test_an_extra_file_fails_and_is_named(top, out, yard, name):
    name = name.format(top=top.name)

    assert names(problems(zipped(yard.folder / "b.zip", files(out) | {name: b""})), name)


def test_a_child_from_another_export_fails(shop, top, out, yard):
    child = receipt(top)["children"][0]["session_id"]
    other = export(shop, yard.folder / "other", "full").parent
    shutil.copytree(other / child, out / child, dirs_exist_ok=True)

    assert names(problems(out), f"{child}/RECEIPT.json")


def test_a_newer_format_is_refused_as_such(top, out):
    reseal(top, bundle_version=2)

    assert "upgrade Sessionyard" in problems(out)[0]


def test_forged_hashes_must_still_agree_with_the_values(top, out):
    events = replay(top)
    next(event for event in events if "params" in event)["params"]["command"] = "true"
    reseal(top, events)

    assert "params does not match params_hash" in problems(out)[0]


@pytest.mark.parametrize(
    "sample",
    [
        HOME_BUNDLE,
        HOME_BUNDLE.parent,
        SAMPLES / "projects/legacy-app/.autopilot/sessions/sess_7f3a91",
        SAMPLES / "loose/openagents-runtime",
    ],
)
def test_the_openagents_samples_verify(sample):
    assert problems(sample) == []


def test_a_replay_alone_passes_with_a_warning_and_needs_no_home(yard):
    done = yard.run("verify", SAMPLES / "loose/openagents-published")

    assert "only a replay" in done.stderr
    assert list(yard.home.iterdir()) == []


@pytest.mark.parametrize(
    ("sample", "name", "old", "new"),
    [
        (HOME_BUNDLE, "REPLAY.jsonl", "cargo check", "cargo clean"),
        (HOME_BUNDLE, "RECEIPT.json", "sha256:f719", "sha256:0719"),
        (HOME_BUNDLE, "RECEIPT.json", "cargo test", "cargo fmt"),
        (SAMPLES / "loose/openagents-runtime", "RECEIPT.json", "fs_write", "fs_read"),
        (SAMPLES / "loose/openagents-runtime", "REPLAY.jsonl", '"sample"', '"other"'),
    ],
)
def test_a_changed_openagents_bundle_fails(tmp_path, sample, name, old, new):
    members = files(sample)
    members[name] = members[name].replace(old.encode(), new.encode())

    assert names(problems(zipped(tmp_path / "b.zip", members)), name)


def test_an_openagents_bundle_saved_on_windows_verifies(tmp_path):
    members = {
        name: b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n\r\n")
        for name, content in files(HOME_BUNDLE).items()
    }

    assert problems(zipped(tmp_path / "b.zip", members)) == []


def test_the_command_exits_1_and_prints_no_escape(top, out, yard):
    (top / "\x1b[2Jextra").touch()

    done = yard.run("verify", out, check=False)

    assert done.returncode == 1
    assert f"FAILED {top.name}/extra: not a part of the bundle" in done.stdout


@pytest.mark.parametrize("name", ["../up", "/absolute", "a/../../up", "a\\..\\up", "C:/x"])
def test_an_unsafe_path_is_refused(tmp_path, name):
    with pytest.raises(UserError, match="unsafe path"):
        problems(zipped(tmp_path / "b.zip", {name: b"x"}))


def test_links_are_refused(top, out, yard):
    link = zipfile.ZipInfo("a/PR_SUMMARY.md")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    (top / "PR_SUMMARY.md").rename(yard.folder / "summary")
    (top / "PR_SUMMARY.md").symlink_to(yard.folder / "summary")

    for path in (out, top, zipped(yard.folder / "b.zip", {link: b"../summary"})):
        with pytest.raises(UserError, match=r"PR_SUMMARY\.md: a link"):
            problems(path)


def test_a_size_past_the_limit_is_refused_before_anything_is_read(top, out):
    with (top / "REPLAY.jsonl").open("ab") as sparse:
        sparse.truncate(3 * 2**30)

    with pytest.raises(TooLarge, match="limit of 2 GB"):
        problems(out)


def test_a_line_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("sessions_app.bundles.imports.package.MAX_LINE_BYTES", 2**20)
    members = {"a/REPLAY.jsonl": json.dumps({"event": "x" * 2**20})}

    assert "limit of 1 MB" in problems(zipped(tmp_path / "b.zip", members))[0]


def test_endless_blank_lines_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("sessions_app.bundle_format.layout.MAX_LINES", 1000)

    with pytest.raises(TooLarge, match="limit of 1,000 lines"):
        problems(zipped(tmp_path / "b.zip", {"a/REPLAY.jsonl": b"\n" * 10**6}))


def test_a_huge_list_of_files_is_refused_unread(tmp_path):
    folders = {f"{number}{'x' * 60_000}/": b"" for number in range(150)}

    with pytest.raises(TooLarge, match="lists more files"):
        problems(zipped(tmp_path / "b.zip", folders))


def test_a_huge_gap_in_the_entries_is_refused(top, out):
    events = replay(top)
    next(event for event in reversed(events) if "seq" in event)["seq"] = 9_000_000
    reseal(top, events)

    assert "seq is far past" in problems(out)[0]


def test_a_path_that_is_not_a_bundle_is_refused(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "notes.zip").write_text("notes")

    assert "No bundle was found" in problems(tmp_path / "empty")[0]
    with pytest.raises(UserError, match="not a readable zip"):
        problems(tmp_path / "notes.zip")
    with pytest.raises(UserError, match="does not exist"):
        problems(tmp_path / "absent")
