"""The access token, and the credentials that stand in for it.

Browsers send a cookie to every port of a host, so the cookie alone opens nothing. A browser also
holds a key, in storage that only its origin can read, and sends a proof: the key's signature of a
challenge that is new at each start. A program that later listens on the same port therefore
receives only proofs that have expired.
"""

import hashlib
import hmac
import os
import secrets
import time

from sessions_app.core import paths
from sessions_app.core.errors import UserError

CODE_SECONDS = 120


def load_token() -> str:
    if given := os.environ.get("SESSIONYARD_TOKEN", "").strip():
        if not (given.isascii() and given.isprintable()):
            raise UserError("SESSIONYARD_TOKEN must be printable ASCII.")
        return given
    if not (paths.token().exists() and paths.token().read_text().strip()):
        paths.write_atomically(paths.token(), f"sy1_{secrets.token_urlsafe(32)}\n".encode())
    return paths.token().read_text().strip()


class Credentials:
    """All that one run of the server accepts."""

    def __init__(self, token: str) -> None:
        self.token = token
        self.index_token = secrets.token_urlsafe(32)  # opens /api/index and nothing else
        self.cookie = _sign(token, "cookie")
        # The name differs between homes, so that their servers can run side by side.
        self.cookie_name = f"sessionyard_{hashlib.sha256(self.cookie.encode()).hexdigest()[:8]}"
        self.browser_key = _sign(token, "browser key")
        self.challenge = secrets.token_hex(16)
        self.proof = _sign(self.browser_key, self.challenge)
        self._code_deadlines: dict[str, float] = {}

    def new_code(self) -> str:
        """A code that signs one browser in, within CODE_SECONDS."""
        now, code = time.monotonic(), secrets.token_urlsafe(32)
        live = {each: end for each, end in self._code_deadlines.items() if end > now}
        self._code_deadlines = live | {code: now + CODE_SECONDS}
        return code

    def redeem(self, code: str) -> bool:
        """Whether the code was valid. It no longer is."""
        return self._code_deadlines.pop(code, 0) > time.monotonic()


def matches(offered: str, secret: str) -> bool:
    return hmac.compare_digest(offered.encode(), secret.encode())


def _sign(key: str, text: str) -> str:
    return hmac.new(key.encode(), text.encode(), hashlib.sha256).hexdigest()
