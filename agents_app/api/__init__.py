"""The JSON API that acts. To add routes, write a module with a router and list it here."""

from agents_app.api import changes, sessions

ROUTERS = [sessions.router, changes.router]
