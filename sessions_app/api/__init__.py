"""The JSON API that reads. To add routes, write a module with a router and list it here."""

from sessions_app.api import commits, exports, inbox, index, outcomes, search, sessions, usage

ROUTERS = [
    sessions.router,
    search.router,
    commits.router,
    outcomes.router,
    usage.router,
    exports.router,
    index.router,
    inbox.router,
]
