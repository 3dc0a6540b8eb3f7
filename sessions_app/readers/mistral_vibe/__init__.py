from sessions_app.readers.mistral_vibe.reader import MistralVibeReader

__all__ = ["MistralVibeReader"]
