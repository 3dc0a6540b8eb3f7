"""Invitations, signing in, single sign-on, and a deployment behind TLS."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from benchmarks.team.simulated import session
from tests.support.yard import CHECKOUT
from tests.team_app.support import PASSWORD, stored_text, submit, visitor

pytestmark = pytest.mark.server

PUBLIC_URL = "https://yard.example.com"
THROUGH_PROXY = {"Host": "yard.example.com", "X-Forwarded-Proto": "https", "Origin": PUBLIC_URL}


def test_an_invitation_sets_a_password_and_joins_one_machine(cluster, yard):
    invitation = json.loads(cluster.run("invite", "newcomer", "--json").stdout)
    passwords = {"new_password1": PASSWORD, "new_password2": PASSWORD}
    join = ("team", "join", cluster.url, "--code", invitation["code"])

    with visitor(cluster.url) as browser:
        weak = submit(browser, invitation["url"], **dict.fromkeys(passwords, "password123"))
        assert "too common" in weak.text
        assert submit(browser, invitation["url"], **passwords).headers["location"] == "/team/"
        assert "newcomer" in browser.get("/team/").text
        assert browser.get(invitation["url"]).status_code == 404
        assert browser.post("/team/code/").status_code == 403  # a cookie alone may be forged
        cookie = {"Cookie": f"sessionyard_team={browser.cookies['sessionyard_team']}"}
    with pytest.raises(InvalidStatus):
        options = {"additional_headers": cookie, "origin": "http://127.0.0.1:1", "proxy": None}
        connect(f"ws{cluster.url[4:]}/live/", **options)
    yard.run(*join)
    yard.run("team", "leave")
    assert "wrong, used or expired" in yard.run(*join, check=False).stderr

    token = cluster.run("token", "newcomer").stdout.strip()
    with visitor(cluster.url, Authorization=f"Bearer {token}") as script:
        assert script.get("/api/sessions").json() == {"sessions": [], "next": None}
    assert token not in stored_text(cluster)


def test_wrong_passwords_are_limited_across_web_processes(cluster, owner):
    with visitor(owner.url) as browser:
        path = f"/invitation/{owner.secret('invitation')}/"
        submit(browser, path, new_password1=PASSWORD, new_password2=PASSWORD)

    def sign_in(web, password):
        with visitor(cluster.webs[web].url) as browser:
            path = "/sign-in/?next=//elsewhere.example.com"
            return submit(browser, path, username=owner.name, password=password)

    assert sign_in(0, PASSWORD).headers["location"] == "/"
    for number in range(5):
        assert "password is wrong" in sign_in(number % 2, "a guess").text
    assert sign_in(1, PASSWORD).status_code == 429


def test_removing_a_user_deletes_all_of_theirs(cluster, owner, teammate, simulated):
    machine = simulated(owner, share=["orchard"])
    machine.send(session("A mirabelle"))

    assert "and their 1 session" in cluster.run("remove", owner.name, "--yes").stdout

    assert teammate.sessions() == [] and "mirabelle" not in stored_text(cluster)
    assert owner.http.get("/api/sessions").status_code == 401
    assert "revoked" in machine.receive()


def test_the_deployment_checks_are_clean_and_the_migrations_complete(cluster):
    script = (
        "import runpy, sys\n"
        "for command in ('check --deploy --fail-level WARNING', 'makemigrations --check'):\n"
        "    sys.argv[1:] = command.split()\n"
        "    runpy.run_path('manage.py', run_name='__main__')"
    )
    environment = cluster.environment | {"SESSIONYARD_URL": PUBLIC_URL}

    done = subprocess.run(
        [sys.executable, "-c", script],
        env=environment,
        cwd=CHECKOUT,
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stderr
    assert "no issues (0 silenced)" in done.stdout and "No changes" in done.stdout


def test_the_server_refuses_to_start_on_plain_http_or_a_newer_database(cluster):
    plain = cluster.run("serve", SESSIONYARD_URL="http://yard.example.com")
    assert "refused except on loopback" in plain.stderr

    cluster.sql("INSERT INTO django_migrations VALUES (9999, 'team_app', '9999_later', now())")
    try:
        assert "A newer Sessionyard has migrated" in cluster.run("serve", "--port", "0").stderr
    finally:
        cluster.sql("DELETE FROM django_migrations WHERE id = 9999")


@pytest.fixture
def provider():
    """An identity provider that vouches for whoever its `claims` name."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            endpoints = ("authorization", "token", "userinfo")
            answers = {"/userinfo": server.claims, "/token": {"access_token": "granted"}}
            discovery = {f"{name}_endpoint": f"{server.url}/{name}" for name in endpoints}
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answers.get(self.path, discovery)).encode())

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_behind_tls_it_refuses_plain_http_and_signs_in_only_the_invited(cluster, provider):
    from benchmarks.team.cluster import WebProcess
    from sessionyard.team.services import free_port

    environment = cluster.environment | cluster.services.new_server("behind_tls", PUBLIC_URL)
    environment |= {f"SESSIONYARD_OIDC_CLIENT_{name}": "yard" for name in ("ID", "SECRET")}
    environment["SESSIONYARD_OIDC_ISSUER"] = provider.url
    web = WebProcess(environment, cluster.folder, free_port())
    web.start()
    cluster.run("invite", "owner@example.com", **environment).check_returncode()
    web.wait_until_ready()

    def sign_in(**claims):
        """The client would keep a Secure cookie off this hop, so it is passed on by hand."""
        provider.claims = claims
        with visitor(web.url, **THROUGH_PROXY) as browser:
            sent_off = browser.get("/oidc/sso/login/")
            asked = dict(parse_qsl(urlsplit(sent_off.headers["location"]).query))
            assert asked["redirect_uri"] == f"{PUBLIC_URL}/oidc/sso/login/callback/"
            assert "Secure" in sent_off.headers["set-cookie"]
            browser.headers["Cookie"] = sent_off.headers["set-cookie"].partition(";")[0]
            back = browser.get(f"/oidc/sso/login/callback/?code=1&state={asked['state']}")
            cookies = [each.partition(";")[0] for each in back.headers.get_list("set-cookie")]
            browser.headers["Cookie"] = "; ".join(cookies)
            return back.status_code, browser.get("/api/sessions").status_code

    try:
        with visitor(web.url, Host="yard.example.com") as plain:
            assert "Plain HTTP is refused" in plain.get("/sign-in/").text
            assert plain.get("/sign-in/", headers={"X-Forwarded-Proto": "http"}).status_code == 403
            assert plain.get("/health").status_code == 200
            page = plain.get("/sign-in/", headers=THROUGH_PROXY)
            assert "single sign-on" in page.text and "strict-transport-security" in page.headers
        assert sign_in(sub="1", email="stranger@example.com", email_verified=True) == (403, 401)
        assert sign_in(sub="2", email="owner@example.com", email_verified=False) == (403, 401)
        assert sign_in(sub="3", email="owner@example.com", email_verified=True) == (302, 200)
    finally:
        web.stop()
    assert "Traceback" not in web.log.read_text()
