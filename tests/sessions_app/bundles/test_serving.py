import asyncio
import io
import random
import time
import zipfile
from pathlib import Path

from tests.support.bundles import START, files, problems, receipt, shop_session, zipped
from tests.support.claude_store import Transcript
from tests.support.repositories import git, make_repository
from tests.support.scripted import delegate
from tests.support.yard import require, until


def download(client, session, name, **options):
    response = client.get(f"/api/sessions/{session.id}/{name}", options)
    assert response.status_code == 200
    assert response.headers["Content-Disposition"].startswith("attachment")

    async def content():
        return b"".join([chunk async for chunk in response])

    return asyncio.run(content())


def test_a_downloaded_zip_equals_the_commands(yard):
    shop = shop_session(yard.home)
    yard.run("session", "export", shop.id, "--output", yard.folder / "shop.zip")

    response = yard.serve().http.get(f"/api/sessions/{shop.id}/bundle.zip")

    assert response.content == (yard.folder / "shop.zip").read_bytes()


def test_a_download_follows_the_privacy_level_and_the_words_to_mask(shop, client, yard):
    masked = download(client, shop, "bundle.zip", privacy="full", mask="pay\r\nnotes")

    with zipfile.ZipFile(io.BytesIO(masked)) as archive:
        text = b"".join(map(archive.read, archive.namelist())).decode()
    assert f"{yard.home}/shop/[REDACTED].py" in text and "notes.txt" not in text


def test_the_html_download_is_the_bundles_page(shop, top, client):
    assert download(client, shop, "transcript.html") == (top / "index.html").read_bytes()


def test_the_markdown_download_has_commands_and_subagents(shop, client):
    markdown = download(client, shop, "transcript.md").decode()

    assert "**Bash** → exit 1\n\n```sh\npytest -q\n```" in markdown
    assert "It rounds to whole euros." in markdown


def test_an_unknown_privacy_level_or_session_is_refused(shop, client):
    refused = client.get(f"/api/sessions/{shop.id}/bundle.zip?privacy=secret")

    assert refused.status_code == 400 and "full, redacted, hashes" in refused.json()["error"]
    assert client.get("/api/sessions/nobody/bundle.zip").status_code == 404


def test_a_download_is_named_after_the_title_as_it_is_exported(yard, client):
    session = Transcript(yard.home).prompt("Go").title('Bill "Acme"\r\nagain')
    [listed] = yard.json("session", "list")

    def name(**options):
        answer = client.get(f"/api/sessions/{session.id}/bundle.zip", options)
        answer.close()
        return answer.headers["Content-Disposition"].removeprefix("attachment; filename=")

    assert name() == f'"bill-acme-again-{listed["id"]}.zip"'
    assert name(mask="Acme") == f'"bill-redacted-again-{listed["id"]}.zip"'
    assert name(privacy="hashes") == f'"session-{listed["id"]}.zip"'


def test_an_upload_is_verified_and_then_shown_read_only(top, out, yard):
    yard.env["OPENAGENTS_HOME"] = str(yard.folder / "other")
    yard.env["CLAUDE_CONFIG_DIR"] = str(yard.folder / "none")
    server = yard.serve()

    def upload(members):
        content = zipped(yard.folder / "upload.zip", members).read_bytes()
        return server.http.post("/import/", files={"bundle": ("shop.zip", content)})

    refused = upload(files(out) | {f"{top.name}/<b>extra": b""})
    assert refused.status_code == 400 and "&lt;b&gt;extra: not a part" in refused.text
    assert server.sessions() == []

    assert upload(files(out)).headers["Location"] == f"/sessions/{top.name}/"
    assert "Imported 3 sessions" in server.http.get(f"/sessions/{top.name}/").text
    assert "Imported 3 sessions" not in server.http.get(f"/sessions/{top.name}/").text
    assert len(server.sessions()) == 3
    assert server.http.post(f"/api/sessions/{top.name}/resume").status_code == 409

    assert server.http.post(f"/sessions/{top.name}/delete/").is_redirect
    assert server.sessions() == []
    upload(files(out))
    assert len(server.sessions()) == 3


def test_an_abandoned_download_leaves_no_file_open(yard):
    require(Path("/proc/self/fd").exists(), "open files are looked up in /proc")
    session = Transcript(yard.home, start=START).prompt("Print")
    for number in range(120):  # more than the socket's buffers hold, also when compressed
        session.bash("print", random.Random(number).randbytes(60_000).hex())
    yard.run("index")
    server = yard.serve()

    def spools():
        opened = Path(f"/proc/{server.process.pid}/fd").iterdir()
        return [each for each in opened if "(deleted)" in str(each.resolve())]

    for stalled_seconds in (0, 0.5):  # the server is still reading the file, or waits to send
        with server.http.stream("GET", f"/api/sessions/{session.id}/bundle.zip") as response:
            chunks = response.iter_bytes()
            next(chunks)
            assert spools()
            time.sleep(stalled_seconds)
        until(lambda: not spools())


def test_a_task_keeps_its_bundle_and_exports_the_patch_of_its_worktree(scripted, yard, out):
    repository = yard.home / "repository"
    make_repository(repository)
    task = scripted.start("RUN echo by-shell > made.txt\nSAY Made it.", cwd=str(repository))
    scripted.wait(task, "completed")
    kept = yard.home / ".openagents/sessions" / task
    until(lambda: kept.exists() and receipt(kept)["status"] == "completed")

    yard.run("session", "export", task, "--output", out)

    assert problems(kept) == problems(out) == []
    assert "Made it." in (kept / "PR_SUMMARY.md").read_text()
    assert git(repository, "status", "--porcelain") == ""
    assert receipt(out / task)["head_commit"] == git(repository, "rev-parse", "HEAD")
    git(repository, "apply", str(out / task / "PATCH.diff"))
    assert (repository / "made.txt").read_text() == "by-shell\n"


def test_an_imported_task_shows_its_patch_and_exports_it_again(scripted, yard, out):
    make_repository(yard.home / "repository")
    task = scripted.start("RUN echo '<b>shell' > made.txt", cwd=str(yard.home / "repository"))
    scripted.wait(task, "completed")
    scripted.server.stop()
    yard.run("session", "export", task, "--output", out)
    yard.env["OPENAGENTS_HOME"] = str(yard.folder / "other")
    yard.run("session", "import", out)
    http = yard.serve().http

    again = zipfile.ZipFile(io.BytesIO(http.get(f"/api/sessions/{task}/bundle.zip").content))

    assert f'href="/sessions/{task}/patch/"' in http.get(f"/sessions/{task}/").text
    assert "<ins>+&lt;b&gt;shell</ins>" in http.get(f"/sessions/{task}/patch/").text
    assert again.read(f"{task}/PATCH.diff") == (out / task / "PATCH.diff").read_bytes()
    assert receipt(out / task)["head_commit"].encode() in again.read(f"{task}/RECEIPT.json")


def test_a_zip_has_a_checked_copy_of_the_page_at_its_top(shop, top, yard):
    yard.run("session", "export", shop.id, "--output", yard.folder / "shop.zip")
    with zipfile.ZipFile(yard.folder / "shop.zip") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}

    assert members["index.html"] == members[f"{top.name}/index.html"]
    assert problems(yard.folder / "shop.zip") == []
    [problem] = problems(zipped(yard.folder / "changed.zip", members | {"index.html": b"<script>"}))
    assert problem.startswith("index.html: changed")
    del members["index.html"]  # as the first release wrote it
    assert problems(zipped(yard.folder / "old.zip", members)) == []


def test_a_cancelled_delegation_imports_with_the_same_messages(scripted, yard, out):
    root = scripted.start(f"SAY Asking.\n{delegate('SLOW 400')}")
    child = scripted.child(root)
    scripted.wait_for_chunk(child)
    scripted.act(root, "cancel")
    scripted.wait(root, "aborted")
    scripted.server.stop()

    def shown():
        sessions = [yard.json("session", "show", each) for each in (root, child)]
        names = ("agent", "title", "children", "status", "reason", "tool_calls", "messages")
        return [{name: session[name] for name in names} for session in sessions]

    before = shown()
    yard.run("session", "export", root, "--output", out, "--privacy", "full")
    yard.env["OPENAGENTS_HOME"] = str(yard.folder / "other")
    yard.run("session", "import", out)

    assert shown() == before
