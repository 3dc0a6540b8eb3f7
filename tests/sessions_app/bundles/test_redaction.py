import json
import random
import string
from types import SimpleNamespace

import pytest

from sessions_app.core import paths
from sessions_app.core.errors import TooLarge
from sessions_app.redaction.masker import Masker
from tests.support.bundles import START, all_text, export, problems, replay
from tests.support.claude_store import Transcript
from tests.support.yard import CHECKOUT

_random = random.Random(6)


def made_up(length, letters=string.ascii_letters + string.digits):
    """No secret is written out here, so that scanners leave this file alone."""
    return "".join(_random.choices(letters, k=length - 1)) + "7"


UPPER, HEX = string.ascii_uppercase, "0123456789abcdef"
KEY_LINES = [made_up(64) for _ in range(4)]
BEGIN, END = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))
# The text around each secret, and the part of it that must go.
PLANTED = [
    ("sk-ant-api03-{}", made_up(95)),
    ("sk-proj-{}", made_up(120)),
    ("key is sk-{}", made_up(48)),
    ("line\\nsk-{}", made_up(48)),
    ("sk-\x1b[01;31m{}\x1b[m", made_up(48)),
    ("ghp_{}", made_up(36)),
    ("github_pat_11AAAAAAA_{}", made_up(60)),
    ("glpat-{}", made_up(20)),
    ("AKIA{}", made_up(16, UPPER)),
    ("aws_secret_access_key = {}", made_up(19) + "/+" + made_up(19)),
    ("AIza{}", made_up(35)),
    ("ya29.{}", made_up(80)),
    ("xoxb-1234567890-{}", made_up(24)),
    ("https://hooks.slack.com/services/T000/B000/{}", made_up(24)),
    ("sk_live_{}", made_up(24)),
    ("hf_{}", made_up(34)),
    ("npm_{}", made_up(36)),
    ("pypi-AgEI{}", made_up(60)),
    ("SG." + made_up(22) + ".{}", made_up(43)),
    ("eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{}", made_up(43)),
    ("DefaultEndpointsProtocol=https;AccountKey={};", made_up(86) + "=="),
    ("//registry.example/:_authToken={}", made_up(36, HEX)),
    ("postgres://app:{}@db.internal:5432/shop", "p@ss-w0rd"),
    ("redis://:{}@cache", "swordfish"),
    ("curl -u admin:{} https://example.invalid", "opensesame"),
    ("curl -H 'Authorization: Bearer {}'", made_up(32, HEX)),
    ("Authorization: Basic {}", made_up(20)),
    ("export DB_PASSWORD={}", "correcthorse"),
    ("DB_PASS='{}'", "correct horse battery"),
    ("password: {}\n", "tr0ub4dor"),
    ("password: {}\n", "plainlettersonly"),
    ("mysql --password={} shop", "hunter2!"),
    ("deploy --token {}", made_up(24)),
    ('{{"client_secret": "{}"}}', made_up(30)),
    ('{{\\"apiKey\\": \\"{}\\"}}', made_up(30)),
    ('os.environ["SERVICE_TOKEN"] = "{}"', made_up(20)),
    ("SECRET_KEY = '{}'", "django-insecure-" + made_up(30) + "$(%"),
    ("POSTGRES_PASSWORD: {}\n", "mysecretpassword"),
    ("password={}\n", "my_db_pass"),
    ("SMTP_PASSWORD={}", "a&b;9(xyz)q"),
    ('api_key = "{}"', "plain_letters_only"),
    ('SERVICE_TOKEN="{}"', "plainletters"),
    ("API_KEY_BILLING={}", made_up(20)),
    ("Cookie: theme=dark-high-contrast; sid={}", made_up(32)),
    ("MAILER_KEY={}", made_up(32, HEX)),
    ("https://example.invalid/?access_token={}&x=1", made_up(30)),
    (f"{BEGIN}\n{{}}\n{KEY_LINES[1]}\nAb==\n{END}", KEY_LINES[0]),
    (f"{BEGIN}\\n{KEY_LINES[1]}\\n{{}}\\n{END}\\n", KEY_LINES[2]),
    (f"     1\t{BEGIN}\n     2\t{KEY_LINES[1]}\n     3\t{{}}\n(cut short)", KEY_LINES[3]),
]
ORDINARY = [
    "commit 3f786850e387550fdab836ed7e6dc881de23001b (HEAD -> main)",
    "session 0c9a4e52-7b1d-4f38-a6e0-5d2c8b7f1a94 on disk-0c9a4e52-7b1d-4f38-a6e0-5d2c8b7f1a94",
    "sha256:e7691538b09198e9c6bf64bda1d72a71fba44b388611d248f3444cb3861fcb8d",
    '"integrity": "sha512-XI5MPzVNApjAyhQzphX8BkmKsKUxD4LdyK24iZeQGinBN9yTQT3bFlCBy/aVx2HrNcqQ=="',
    "token = get_token(user)\npassword = request.form['password']\nsecret = self.secret",
    'API_KEY = os.environ["API_KEY"]\napi_key = os.getenv("OPENAI_API_KEY")',
    "def login(password: str, token: Token | None = None, api_key: Optional[str] = None):",
    "connect(user=user, password=password, token=access_token, secret=SECRET_NAME)",
    "const token = await fetchToken(); const apiKey = process.env.API_KEY;",
    "max_tokens=4096, input_tokens: 12345678, token_count = 10",
    'if password == "":\n    password = input("Password: ").strip() or ask("again")',
    'export API_KEY="${API_KEY}" TOKEN=$GITHUB_TOKEN PASSWORD=<your-password>',
    "password: ${{ secrets.DB_PASSWORD }}",
    "private_key: Ed25519PrivateKey\nTAG_KEY = 'pydantic-mypy-metadata-tag'",
    "PASSWORD_MIN_LENGTH=12345678 TOKEN_URL=auth.example.invalid SECRET_NAME=prod-db-2",
    "TOKEN=get_token()\nAPI_KEY: str\nlogin({ password: newPassword })",
    "author: Jane, PWD=/srv/app, primary_key=True, cache_key = 'user-2024-list'",
    "the token expired, so pass the secret along with a Bearer token",
    "git@github.com:acme/shop.git https://example.invalid:8443/a@b ssh://git@host/x",
    "task-1234567890-abcdefghijklmnop uses sk-learn-compatible-estimators-here",
    f'if line == "{BEGIN}":\n    inside = True\nelif line == "{END}":',
    "docker run -u 1000:1000000 app; tests passed: 12345",
]


@pytest.mark.parametrize(("around", "secret"), PLANTED, ids=range(len(PLANTED)))
def test_a_planted_secret_is_masked(around, secret):
    masked = Masker("redacted").text(f"before {around.format(secret)} after")

    assert secret[:8] not in masked and secret[-8:] not in masked
    assert masked.startswith("before ") and masked.endswith(" after")
    assert Masker("redacted").text(masked) == masked


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_survives(text):
    assert Masker("redacted").text(text) == text


def test_no_file_holds_a_secret_from_any_field(yard, indexed, out):
    text = "\n".join(around.format(secret) for around, secret in PLANTED)
    key = f"ghp_{made_up(36)}"
    session = Transcript(yard.home, yard.home / key, start=START, branch=key)
    session.prompt(f"{'word ' * 36}{key}\n{text}").create(f"{key}.txt", text)
    session.bash(f"pytest {text}", text, exit_code=1)
    session.call("Login", {"password": "in-a-member", "deep": [{key: text}]}).result(text)
    child = session.subagent(text, key, key).reply(text)
    session.hand_back(child, text).reply(text, thinking=text)
    indexed()

    export(session, out)

    written = all_text(out)
    for secret in (*(secret for _, secret in PLANTED), key[4:], "in-a-member", str(yard.home)):
        assert secret[:12] not in written
    assert problems(out) == []


def test_the_home_becomes_a_tilde_but_not_in_a_longer_name(yard, monkeypatch):
    monkeypatch.setenv("HOME", "/home/ann")
    text = "/home/ann/shop /home/ann. /home/anna /home/ann/.claude/projects/-home-ann-shop"
    assert Masker("redacted").text(text) == "~/shop ~. /home/anna ~/.claude/projects/~-shop"

    monkeypatch.setenv("HOME", "/root")
    assert Masker("redacted").text("/root/a /var/root </root>") == "~/a /var/root </root>"


def test_the_home_on_the_machine_of_an_extra_store_becomes_a_tilde(yard, indexed, tmp_path):
    session = Transcript(tmp_path / "synced", "/Users/ada/shop").prompt("Look")
    session.read("/Users/ada/.zshrc", "cd /Users/ada/shop").reply("Done")
    yard.write_config(
        f'[[stores]]\nagent = "claude-code"\npath = "{session.home}"\nlabel = "laptop"\n'
    )
    indexed()

    text = all_text(export(session, tmp_path / "out"))

    assert "cd ~/shop" in text
    assert "/Users/ada" not in text


def test_a_value_recognised_in_a_subagent_is_masked_in_the_whole_tree(yard, indexed, out):
    secret = made_up(20)
    root = Transcript(yard.home, start=START).prompt(f"Log in with {secret}")
    finder = root.subagent("Find it").bash("cat .env", f"DB_PASSWORD={secret}").reply("Found.")
    root.hand_back(finder, "Found.").create("notes.txt", f"{secret}\n")
    user = root.subagent("Use it").reply(f"I used {secret}.")
    root.hand_back(user, "Done.")
    indexed()

    export(root, out)
    export(user, out.with_name("part"))

    assert secret not in all_text(out) + all_text(out.with_name("part"))
    assert "I used [REDACTED]." in all_text(out.with_name("part"))


@pytest.mark.parametrize("slug", ["fix-acme-ltd-login", "fix-the-login-page-for-acme-l"])
def test_a_word_is_masked_in_the_branch_made_from_the_prompt(yard, indexed, out, slug):
    branch = f"sessionyard/{slug}-0a1b2c3d"
    session = Transcript(yard.home, start=START, branch=branch).prompt("Fix Acme Ltd login")
    session.bash("git status", f"On branch {branch}")
    indexed()

    export(session, out, words=["Acme Ltd"])

    assert "acme" not in all_text(out).lower()


def test_windows_and_wsl_homes_are_in_no_file(yard, indexed, out):
    case = CHECKOUT / "tests/fixtures/cases/export-windows-home"
    yard.copy_home(case / "home")
    indexed()

    for expected in json.loads((case / "expected.json").read_text())["sessions"]:
        export(SimpleNamespace(id=expected["native_id"]), out)

    assert "potter" not in all_text(out) and "~/kiln" in all_text(out)


def test_a_masked_key_keeps_its_lines_in_a_diff():
    patch = "\n".join(f"-{line}" for line in (BEGIN, *KEY_LINES, END))

    assert Masker("redacted").text(patch) == "\n".join(["-[REDACTED]"] * 6)


def test_words_are_masked_in_any_case_and_never_break_the_bundle(shop, out):
    export(shop, out, words=["CHECKOUT", "sha256", "tc_", "Success", " ", "("])

    assert "checkout" not in all_text(out).lower()
    assert problems(out) == []
    with pytest.raises(TooLarge, match="100 words"):
        Masker("redacted", [str(number) for number in range(101)])


@pytest.mark.parametrize("privacy", ["full", "redacted", "hashes"])
def test_the_access_token_is_in_no_bundle(yard, indexed, out, privacy):
    stored, yard.env["SESSIONYARD_TOKEN"] = "the-stored-one", "the-given-one"
    paths.write_atomically(paths.token(), f"{stored}\n".encode())
    session = Transcript(yard.home, start=START).prompt(f"Use {stored}")
    session.bash("env", "X=the-given-one").reply("Done.")
    indexed()

    export(session, out, privacy)

    assert stored not in all_text(out) and "the-given-one" not in all_text(out)


def test_images_are_kept_only_in_full(yard, indexed, out):
    source = {"type": "base64", "media_type": "image/png", "data": "c2NyZWVuc2hvdA=="}
    content = [{"type": "text", "text": "See"}, {"type": "image", "source": source}]
    session = Transcript(yard.home, start=START).prompt(content).reply("Seen.")
    indexed()

    assert source["data"] in (export(session, out, "full") / "index.html").read_text()
    assert replay(export(session, out), "Message")[0]["images_omitted"] == 1
    assert source["data"] not in all_text(out)


@pytest.mark.parametrize(
    "unit",
    [
        *("eyJ", "eyJaaaaaaaaa.", "sk-", " sk-a", "://a:", "a:b", "token=", "token='", "password "),
        *(f"{BEGIN}\n", f"{BEGIN} ", "Bearer ", "SG.", " -u a", "\x1b]", "secret=a.", " ", "-"),
        *("mysql ", "%41", "\\", "QUJD", "a:5432:", "Cookie: a=b; ", f"{END}\n", "C:\\Users\\"),
    ],
)
@pytest.mark.slow
def test_a_huge_hostile_line_is_masked(unit):
    """In quadratic time, each of these would outlast the test's time limit."""
    key = f"ghp_{made_up(36)}"

    masked = Masker("redacted").text(unit * (400_000 // len(unit)) + f" {key}")

    assert key not in masked
