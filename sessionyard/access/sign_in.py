"""Signing a browser in: from an address with the token or a code, to its cookie and its key."""

from urllib.parse import urlencode

from django.http import HttpResponse, HttpResponseRedirect, JsonResponse
from django.template.loader import render_to_string

from sessionyard.access.connection import Connection, Forbidden, Unauthorized
from sessionyard.access.credentials import CODE_SECONDS, Credentials, matches

_PAGE_PATH = "/sign-in/"
_CHALLENGE_PATH = "/sign-in/challenge"
_KEY_PATH = "/sign-in/key"
_CODE_PATH = "/sign-in/code"
_COOKIE_SECONDS = 365 * 24 * 3600


def is_signed_in(connection: Connection, credentials: Credentials) -> bool:
    """Whether it has both the cookie and the proof. A page's websocket cannot send a header."""
    if connection.is_websocket:
        proof = connection.parameter("proof")
    else:
        proof = connection.headers.get("sessionyard-proof", "")
    cookie = connection.cookies.get(credentials.cookie_name, "")
    return matches(proof, credentials.proof) and matches(cookie, credentials.cookie)


async def answer_sign_in(connection: Connection, credentials: Credentials) -> HttpResponse | None:
    """The answer to a step of signing in; None for any other request."""
    if connection.is_websocket:
        return None
    if (connection.method, connection.path) == ("POST", _KEY_PATH):
        return await _give_key(connection, credentials)
    if (connection.method, connection.path) == ("POST", _CODE_PATH):
        return await _give_code(connection, credentials)
    if connection.method != "GET":
        return None
    by_token = matches(connection.parameter("token"), credentials.token)
    if by_token or credentials.redeem(connection.parameter("code")):
        return await _start(connection, credentials)
    if connection.path == _CHALLENGE_PATH:
        signed_in = is_signed_in(connection, credentials)
        return JsonResponse({"challenge": credentials.challenge, "signed_in": signed_in})
    return sign_in_page(connection) if connection.path == _PAGE_PATH else None


def sign_in_page(connection: Connection, status: int = 200) -> HttpResponse:
    """It restores a browser that holds the key, and otherwise asks for the token."""
    context = {
        "theme": connection.cookies.get("theme"),
        "stale_address": connection.parameter("token") or connection.parameter("code"),
    }
    return HttpResponse(render_to_string("sign_in.html", context), status=status)


async def _start(connection: Connection, credentials: Credentials) -> HttpResponse:
    """Take the secret out of the address bar, and leave a code that the next page redeems."""
    await _refuse_agents(connection)
    query = urlencode([pair for pair in connection.query if pair[0] not in ("token", "code")])
    path = "/" + connection.scope["raw_path"].decode("latin-1").lstrip("/\\")
    wanted = f"{path}?{query}" if query else path
    response = HttpResponseRedirect(f"{_PAGE_PATH}?{urlencode({'next': wanted})}")
    _set_cookie(response, credentials.cookie_name, credentials.cookie, _COOKIE_SECONDS)
    _set_cookie(
        response, _code_cookie(credentials), credentials.new_code(), CODE_SECONDS, _KEY_PATH
    )
    return response


async def _give_key(connection: Connection, credentials: Credentials) -> HttpResponse:
    code = connection.cookies.get(_code_cookie(credentials), "")
    if not (matches(connection.bearer_token, credentials.token) or credentials.redeem(code)):
        raise Unauthorized("That is not this Sessionyard's token.")
    await _refuse_agents(connection)
    response = JsonResponse({"key": credentials.browser_key})
    _set_cookie(response, credentials.cookie_name, credentials.cookie, _COOKIE_SECONDS)
    response.delete_cookie(_code_cookie(credentials), _KEY_PATH)
    return response


async def _give_code(connection: Connection, credentials: Credentials) -> HttpResponse:
    """For `sessionyard open`, which must keep the token out of the browser's command line."""
    if not matches(connection.bearer_token, credentials.token):
        raise Unauthorized("That is not this Sessionyard's token.")
    await _refuse_agents(connection)
    return JsonResponse({"code": credentials.new_code()})


async def _refuse_agents(connection: Connection) -> None:
    if await connection.may_be_from_agent():
        raise Forbidden("A process of a session that Sessionyard drives cannot sign in.")


def _code_cookie(credentials: Credentials) -> str:
    return f"{credentials.cookie_name}_code"


def _set_cookie(response: HttpResponse, name: str, value: str, age: int, path: str = "/") -> None:
    response.set_cookie(name, value, age, path=path, httponly=True, samesite="Strict")
