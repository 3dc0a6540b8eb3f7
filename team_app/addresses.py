"""The rule for a team server's address, which both ends apply."""

import ipaddress
from urllib.parse import urlsplit

from sessions_app.core.errors import UserError


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def checked_url(url: str) -> str:
    """The address without its last slash. Plain HTTP is allowed only on loopback."""
    try:
        parts = urlsplit(url.strip())
        is_bare = parts.port != 0 and not (parts.path.strip("/") or parts.query or parts.username)
    except ValueError:
        is_bare = False
    if not (is_bare and parts.hostname and parts.scheme in ("http", "https")):
        raise UserError(f"{url!r} is not a server's address, such as https://yard.example.com.")
    if parts.scheme == "http" and not is_loopback(parts.hostname):
        raise UserError(
            f"{url} is plain HTTP, which is refused except on loopback. Use an https:// address."
        )
    return f"{parts.scheme}://{parts.netloc.lower()}"
