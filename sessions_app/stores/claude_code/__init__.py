from sessions_app.stores.claude_code.reader import ClaudeCodeReader

__all__ = ["ClaudeCodeReader"]
