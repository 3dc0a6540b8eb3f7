from sessions_app.readers.qwen_code.reader import QwenCodeReader

__all__ = ["QwenCodeReader"]
