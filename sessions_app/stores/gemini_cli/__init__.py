from sessions_app.stores.gemini_cli.reader import GeminiCliReader

__all__ = ["GeminiCliReader"]
