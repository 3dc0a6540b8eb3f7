from sessions_app.readers.cursor.reader import CursorReader

__all__ = ["CursorReader"]
