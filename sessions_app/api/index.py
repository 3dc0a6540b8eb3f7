"""The indexer's progress."""

from django.http import HttpRequest
from ninja import Router

from sessions_app.api.schemas import IndexProgressOut
from sessions_app.core.entries import Json
from sessions_app.indexing.service import indexer

router = Router(tags=["index"])


@router.get("/index", response=IndexProgressOut)
def index_progress(request: HttpRequest) -> Json:
    return indexer.progress()._asdict()


@router.post("/index", response=IndexProgressOut)
def rescan(request: HttpRequest) -> Json:
    """Scans every store, and answers when all of it is read."""
    indexer.rescan().result()
    return indexer.progress()._asdict()
