from sessions_app.readers.copilot_cli.reader import CopilotCliReader

__all__ = ["CopilotCliReader"]
