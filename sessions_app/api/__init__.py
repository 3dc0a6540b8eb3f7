"""The JSON API that reads. To add routes, write a module with a router and list it here."""

from sessions_app.api import exports, inbox, index, search, sessions

ROUTERS = [sessions.router, search.router, exports.router, index.router, inbox.router]
