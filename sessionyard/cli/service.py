"""`sessionyard service`: start the server at login."""

from argparse import Namespace

from sessions_app.core import paths
from sessions_app.core.config import DEFAULT_PORT
from sessions_app.core.errors import Conflict
from sessionyard.cli.commands import Commands
from sessionyard.cli.serve import port_number


def register(commands: Commands) -> None:
    parser = commands.add("service install", "start the server now, and at each login", install)
    parser.add_argument("--port", type=port_number, metavar="N", help=f"default {DEFAULT_PORT}")
    commands.add("service uninstall", "stop it, and no longer start it", uninstall)
    commands.add("service status", "say whether it is installed and running", status)


def install(options: Namespace) -> None:
    from sessionyard.address import running_server
    from sessionyard.login_service import for_this_system

    paths.prepare()
    service = for_this_system()
    if running_server() and not (service.path.exists() and service.is_running()):
        raise Conflict("Sessionyard is already running outside the service. Stop that one first.")
    service.install(options.port)
    print(f"Installed {service.path} with your present PATH, and started it.")
    print("Run `sessionyard open` for the page.")


def uninstall(options: Namespace) -> None:
    from sessionyard.login_service import for_this_system

    service = for_this_system()
    if service.path.exists():
        service.uninstall()
        print(f"Stopped the service, and removed {service.path}.")
    else:
        print("The service is not installed.")


def status(options: Namespace) -> int:
    from sessionyard.login_service import for_this_system

    service = for_this_system()
    if not service.path.exists():
        print("The service is not installed. Run `sessionyard service install`.")
        return 1
    is_running = service.is_running()
    print(
        f"The service is installed at {service.path}, and is {'' if is_running else 'not '}running."
    )
    return int(not is_running)
