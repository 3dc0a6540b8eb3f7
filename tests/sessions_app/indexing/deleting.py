from contextlib import closing

import zstandard

from sessions_app.indexing import user_edits
from sessions_app.indexing.engine import Engine


def delete(session_id, erase=True):
    with closing(Engine(serving=False, since=0)) as engine:
        engine.prepare()
        engine.scan()
        user_edits.delete(engine, session_id)
        while erase and engine.has_work:
            engine.step()
        while erase and engine.erase_step():
            pass
        engine.commit()


def held_bytes(yard):
    files = [path for path in yard.own.rglob("*") if path.is_file()]
    archives = [zstandard.open(path).read() for path in files if path.suffix == ".zst"]
    return b"".join([*archives, *(path.read_bytes() for path in files)]).lower()
