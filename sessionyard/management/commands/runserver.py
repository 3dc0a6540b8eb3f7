from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from sessions_app.core.config import DEFAULT_PORT
from sessionyard.cli import main


class Command(BaseCommand):
    help = "Serve the dashboard, as `sessionyard serve --no-browser` does."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("addrport", nargs="?", default=str(DEFAULT_PORT), help="the port")
        parser.add_argument("--noreload", action="store_true", help="it never reloads")

    def handle(self, *args: Any, **options: Any) -> None:
        main(["serve", "--no-browser", "--port", options["addrport"].rpartition(":")[2]])
