from sessions_app.stores.codex.reader import CodexReader

__all__ = ["CodexReader"]
