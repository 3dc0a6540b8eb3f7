from sessions_app.stores.qwen_code.reader import QwenCodeReader

__all__ = ["QwenCodeReader"]
