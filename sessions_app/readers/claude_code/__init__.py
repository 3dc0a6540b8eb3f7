from sessions_app.readers.claude_code.reader import ClaudeCodeReader

__all__ = ["ClaudeCodeReader"]
