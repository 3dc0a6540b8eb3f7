"""The browser that the commands open."""

import webbrowser
from contextlib import suppress

_TEXT_BROWSERS = ("www-browser", "links", "elinks", "lynx", "w3m")


def graphical_browser() -> webbrowser.BaseBrowser | None:
    """A text browser would take over the terminal."""
    with suppress(webbrowser.Error):
        browser = webbrowser.get()
        if browser.name not in _TEXT_BROWSERS:
            return browser
    return None
