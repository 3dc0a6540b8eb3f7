from sessions_app.search.query import Query
from sessions_app.search.results import Hit, Results, find

__all__ = ["Hit", "Query", "Results", "find"]
