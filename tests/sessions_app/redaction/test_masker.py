"""No secret is written out here, so that scanners leave this file alone."""

import base64
import json
import random
import string
import textwrap
import tomllib
from urllib.parse import quote

import pytest

from sessions_app.redaction import masker as masking
from sessions_app.redaction.encodings import decoded
from sessions_app.redaction.masker import Masker
from sessions_app.redaction.runs import encoded_runs
from tests.support.yard import CHECKOUT

_random = random.Random(4)
SECRET = "Xk7" + "".join(_random.choices(string.ascii_letters + string.digits, k=18))
CHOSEN = "Summer2024!"  # as a person would choose it
KEY_LINES = textwrap.wrap(base64.b64encode(_random.randbytes(250)).decode(), 64)
BEGIN, END = (f"-----{word} PRIVATE KEY-----" for word in ("BEGIN", "END"))
KEY = "\n".join([BEGIN, *KEY_LINES, END])
FORMATS = tomllib.loads((CHECKOUT / "sessions_app/redaction/token_formats.toml").read_text())


def masked(*texts, words=()):
    masker = Masker("redacted", words)
    for text in texts:
        masker.learn(text)
    return "\n".join(json.dumps(masker.value(text), ensure_ascii=False) for text in texts)


def encoded(text):
    return base64.b64encode(text.encode()).decode()


@pytest.mark.parametrize(
    "form",
    [
        "API_PASSWORD=%§",
        "mysql -uroot -p§ shop",
        "mysqldump -h db \\\n  -p'§' shop",
        "docker login -u me -p § registry.example",
        "echo § | docker login --password-stdin",
        "sshpass -p § ssh host",
        "redis-cli -h cache -a § ping",
        "sqlcmd -S db -U sa -P §",
        "openssl pkcs12 -passin pass:§",
        "htpasswd -b users me §",
        "aws configure set aws_secret_access_key §",
        "machine host login me password §",
        "machine host\n  login me\n  password §",
        "db:5432:shop:me:§",
        "requirepass §",
        'psk="§"',
        "PresharedKey = §",
        "lftp -u me,§ host",
        "net user me § /add",
        "<password>§</password>",
        '<add key="ApiKey" value="§"/>',
        "- name: DB_PASSWORD\n  value: §",
        '{"name": "DB_PASSWORD", "value": "§"}',
        "kind: Secret\nstringData:\n  anything: §",
        "CREATE USER app WITH PASSWORD '§';",
        "CREATE USER app IDENTIFIED BY '§';",
        "ENV DB_PASSWORD §",
        "define('DB_PASSWORD', '§');",
        'os.environ.get("SECRET_KEY", "§")',
        'process.env.JWT_SECRET || "§"',
        "${DB_PASSWORD:-§}",
        'variable "db_password" {\n  default = "§"\n}',
        'requests.get(url, auth=("me", "§"))',
        "Server=db;Uid=me;Pwd=§;",
        "Password: `§`",
        "The admin password is §.",
        "postgres://me:ab/§@db/shop",
        "me:§@tcp(db:3306)/shop",
        "postgres%3A%2F%2Fme%3A§%40db",
        '{\\\\\\"password\\\\\\": \\\\\\"§\\\\\\"}',
        "{&quot;password&quot;: &quot;§&quot;}",
    ],
)
def test_a_password_in_an_ordinary_form_is_masked(form):
    for secret in (SECRET, CHOSEN):
        assert secret[2:-1] not in masked(form.replace("§", secret))


@pytest.mark.parametrize(
    "form",
    [
        "https://maps.example/v1?key=§",
        "https://§@git.example/x.git",
        "| API key | § |",
        "vault login §",
    ],
)
def test_a_random_value_in_a_url_command_or_table_is_masked(form):
    assert SECRET not in masked(form.replace("§", SECRET))


def test_a_token_of_each_listed_format_is_masked():
    for each in FORMATS["formats"]:
        for prefix in each["prefixes"]:
            token = prefix + "".join(_random.choices("ABCDEF0123456789", k=each["length"]))
            assert masked(f"got {token} here") == '"got [REDACTED] here"', prefix


@pytest.mark.parametrize(
    "spelling",
    [CHOSEN, quote(CHOSEN), encoded(CHOSEN), encoded(f"me:{CHOSEN}"), CHOSEN.encode().hex()],
)
def test_a_recognised_value_is_masked_before_it_and_in_other_encodings(spelling):
    assert masked(f"try {spelling} now", f"PASSWORD={CHOSEN}").startswith('"try [REDACTED] now"')


def test_the_password_in_a_basic_header_is_masked_in_plain_too():
    assert CHOSEN not in masked(
        f"typed {CHOSEN}", f"Authorization: Basic {encoded(f'me:{CHOSEN}')}"
    )


def test_a_recognised_token_is_masked_where_it_is_cut_short():
    token = f"ghp_{SECRET}{SECRET[::-1]}"
    assert masked(f"got {token[6:38]}…", token).startswith('"got [REDACTED]…"')


def test_a_lower_case_vault_token_is_masked():
    assert masked("got s." + "9n2fskjqnnyb" + "54qolis3dqa0") == '"got [REDACTED]"'


def test_a_secret_from_the_environment_is_masked(monkeypatch):
    monkeypatch.setenv("GATEWAY_API_KEY", SECRET)
    assert masked(f"sent {SECRET}") == '"sent [REDACTED]"'


def test_secrets_in_structured_arguments_are_masked():
    arguments = {"argv": ["mysql", f"-p{CHOSEN}"], "env": [{"name": "SECRET", "value": SECRET}]}
    assert CHOSEN not in masked(arguments) and SECRET not in masked(arguments)


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(f"{n:6}\t{line}" for n, line in enumerate([*KEY_LINES[-2:], END])),
        f"{KEY_LINES[-1]}\n{END}",
        f"k.pem:1:{BEGIN}\nk.pem:2:{KEY_LINES[0]}",
        "\n".join(KEY_LINES[1:4]),
        json.dumps("\n".join([BEGIN, *KEY_LINES[:2]])),
    ],
    ids=["tail", "last line", "grep", "middle", "head in JSON"],
)
def test_a_part_of_a_private_key_is_masked(text):
    assert not any(line[:12] in masked(text) for line in KEY_LINES)


def test_a_private_key_in_wrapped_base64_is_masked():
    wrapped = base64.encodebytes(KEY.encode()).decode()
    assert masked(f"data:\n{wrapped}done") == json.dumps("data:\n" + "[REDACTED]\n" * 7 + "done")


@pytest.mark.parametrize(
    "text",
    [
        'password = request.form["password"]',
        "REQUIRE_PASSWORD=true",
        "vault login -method=oidc; psk = load_psk(path)",
        "api_key: str | None = None",
        "mkdir -pv build/output; docker run --name mysql -p3306:3306 mysql",
        "the password is required, and the login password must be long",
        'fields = ("password", "password_confirmation")',
        "fe80:5432:1:2:abcd arn:aws:logs:*:*:log-group:/aws/x",
        KEY.replace("PRIVATE KEY", "CERTIFICATE"),
    ],
)
def test_ordinary_text_is_kept(text):
    assert masked(text) == json.dumps(text)


def test_a_default_password_is_not_masked_where_it_is_a_word():
    assert "the postgres container" in masked("DB_PASSWORD=postgres", "the postgres container")


@pytest.mark.parametrize(
    "spelling", ["muller-sohne", "Müller_Söhne", "MullerSohne", "Müller%20Söhne"]
)
def test_a_word_is_masked_as_programs_spell_it(spelling):
    assert masked(f"fix {spelling}", words=["Müller Söhne"]) == '"fix [REDACTED]"'


@pytest.mark.parametrize(
    "home",
    [r"C:\Users\Ann Lee", r"c:\\Users\\Ann Lee", "C:/Users/Ann%20Lee", "/mnt/c/Users/Ann Lee"],
)
def test_a_windows_home_becomes_a_tilde(home):
    assert masked(f"see {home}/x", r"D:\Users\Ann Lee\shop").startswith('"see ~/x"')


def test_no_run_that_stands_for_text_is_ruled_out():
    chance, readable = random.Random(1), 0
    for _ in range(20_000):
        text = "".join(chance.choices("aZ0 ~\n\0éß日\ud7ff😀\U0010ffff", k=chance.randrange(3, 20)))
        data = chance.choice([text.encode(), chance.randbytes(5) + ascii(text).encode()])
        spelled = chance.choice([base64.b64encode, base64.urlsafe_b64encode, base64.b16encode])(
            data
        )
        run = "x0/"[: chance.randrange(4)] + spelled.decode().rstrip("=")
        if len(run) >= 11 and decoded(run):
            readable += 1
            assert [found[0] for found in encoded_runs(f"é {run}.")] == [run]
    assert readable > 10_000


def test_ordinary_names_are_ruled_out_without_being_decoded():
    assert not list(encoded_runs("read_the_offset(src/mailer/queue, renderTemplate, MAX_ENTRIES)"))


def test_a_text_is_scanned_once_however_often_it_is_learned_and_masked(monkeypatch):
    scanned, find = [], masking.find_secrets
    monkeypatch.setattr(masking, "find_secrets", lambda text: scanned.append(text) or find(text))
    texts = ["nothing to hide", f"PASSWORD={CHOSEN} " + "and so on " * 50]

    assert CHOSEN not in masked(*texts, *texts)
    assert scanned == texts


def test_what_is_learned_later_is_masked_in_a_text_that_was_masked_before():
    masker, text = Masker("redacted"), f"try {CHOSEN} in /home/ann"
    assert masker.text(text) == text
    masker.learn(f"PASSWORD={CHOSEN}")
    assert masker.text(text) == "try [REDACTED] in /home/ann"
    masker.learn_folder("/home/ann/shop")
    assert masker.text(text) == "try [REDACTED] in ~"
