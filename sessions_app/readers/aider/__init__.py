from sessions_app.readers.aider.reader import AiderReader

__all__ = ["AiderReader"]
