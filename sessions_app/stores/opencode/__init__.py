from sessions_app.stores.opencode.reader import OpenCodeReader

__all__ = ["OpenCodeReader"]
