"""The JSON API that reads. To add routes, write a module with a router and list it here."""

from sessions_app.api import exports, index, search, sessions

ROUTERS = [sessions.router, search.router, exports.router, index.router]
