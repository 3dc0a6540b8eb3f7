"""A phone comes in through the user's own TLS proxy, which passes the Host header on."""

import socket

import httpx
import psutil

from sessions_app.core.processes import is_connected_to_this_machine

HOST = "box.example.net"


def test_a_listed_host_is_served_as_https_and_only_to_its_own_origin(yard):
    server = yard.serve()

    def status(**headers):
        return server.http.get("/api/sessions", headers={"Host": HOST} | headers).status_code

    assert status() == 403
    yard.write_config(f'allowed_hosts = ["{HOST}"]')
    assert status() == status(Origin=f"https://{HOST}") == 200
    for origin in (f"http://{HOST}", f"https://{HOST}:8443", server.url):
        assert status(Origin=origin) == 403
    assert status(Host=f"{HOST}:8443") == status(**{"X-Forwarded-Proto": "http"}) == 403
    assert status(Authorization="") == 401

    signing_in = httpx.get(server.login_url, headers={"Host": HOST}, trust_env=False)
    cookies = signing_in.headers.get_list("set-cookie")
    assert len(cookies) == 2 and all(cookie.endswith("; Secure") for cookie in cookies)
    assert "Secure" not in httpx.get(server.login_url, trust_env=False).headers["set-cookie"]


def test_a_wildcard_or_an_address_is_refused(yard):
    for host in ("*", "https://box.example.net"):
        yard.write_config(f'allowed_hosts = ["{host}"]')
        assert "must be a host" in yard.run("doctor", check=False).stderr


def test_a_process_that_talks_to_a_local_proxy_is_noticed():
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        port = proxy.getsockname()[1]
        assert not is_connected_to_this_machine([psutil.Process()], {port})
        with socket.create_connection(("127.0.0.1", port)):
            assert is_connected_to_this_machine([psutil.Process()], {port})
