import gc
import socket
import sys
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Thread
from urllib.parse import urlencode

from sessions_app.core import paths
from sessions_app.core.config import DEFAULT_PORT
from sessions_app.core.errors import Conflict
from sessionyard import unused_libraries
from sessionyard.cli.browser import graphical_browser
from sessionyard.cli.commands import Commands


def register(commands: Commands) -> None:
    _add_options(commands.add("serve", "serve the dashboard on 127.0.0.1", serve))
    _add_options(commands.root)  # it is also the default command
    commands.root.set_defaults(handler=serve, port=None, no_browser=False, demo=False)


def _add_options(parser: ArgumentParser) -> None:
    # Without defaults here, so that `serve` does not undo an option that was given before it.
    ports = f"default {DEFAULT_PORT}; 0 takes any free one"
    parser.add_argument("--port", type=port_number, default=SUPPRESS, metavar="N", help=ports)
    for flag, purpose in (
        ("--no-browser", "only print the address"),
        ("--demo", "use a throwaway home with sample history and a scripted agent"),
    ):
        parser.add_argument(flag, action="store_true", default=SUPPRESS, help=purpose)


def port_number(text: str) -> int:
    if not (text.isdecimal() and int(text) < 2**16):
        raise ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)


def serve(options: Namespace) -> None:
    gc.disable()  # what is imported stays for good, so looking through it is wasted time
    from sessions_app.core import config
    from sessionyard.access.credentials import Credentials, load_token
    from sessionyard.address import Address, published
    from sessionyard.startup import CONFIG_SECTIONS, start_django

    browser = None if options.no_browser else graphical_browser()
    with ExitStack() as stack:
        demo = None
        if options.demo:
            from sessionyard.demo import demo_home

            demo = stack.enter_context(demo_home())
        start_django()

        from sessions_app.bundles.imports.importer import finish_interrupted_import
        from sessions_app.indexing.service import indexer

        # The demo is offered by a dashboard that is running, and has the usual port.
        default_port = 0 if options.demo else DEFAULT_PORT
        listener = _listen(default_port if options.port is None else options.port)
        stack.enter_context(_only_server())
        url, credentials = (
            f"http://127.0.0.1:{listener.getsockname()[1]}",
            Credentials(load_token()),
        )
        stack.enter_context(published(Address(url, credentials.index_token)))
        finish_interrupted_import()
        sys.setswitchinterval(0.001)  # a page takes its turns with the indexer's thread sooner
        stack.callback(indexer.stop)
        indexer.start(config.ConfigWatch(*CONFIG_SECTIONS))

        with unused_libraries.left_out():
            from sessionyard import asgi, server

        gc.freeze()
        gc.enable()

        def on_ready() -> None:
            print(f"Sessionyard is at {url}/?{urlencode({'token': credentials.token})}", flush=True)
            # Other users can list a browser's command line, so it never holds the token.
            launch_url = f"{url}/?code={credentials.new_code()}" if browser else None
            if demo:
                Thread(
                    target=demo.begin, args=[url, credentials.token, launch_url], daemon=True
                ).start()
            elif browser:
                Thread(target=browser.open, args=[launch_url], daemon=True).start()

        server.run(asgi.build_application(credentials), listener, url, on_ready)


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port), backlog=512)
    except OSError as error:
        raise Conflict(
            f"Port {port} is in use or not allowed ({error.strerror}). Choose another with --port."
        ) from None
    listener.setblocking(False)
    return listener


@contextmanager
def _only_server() -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock = FileLock(paths.lock("server"), timeout=1)
    try:
        lock.acquire()
    except Timeout:
        raise Conflict(
            f"Another Sessionyard is already running on {paths.root()}. "
            "Use that one, or give this one a home of its own with OPENAGENTS_HOME."
        ) from None
    try:
        yield
    finally:
        lock.release()
