from sessions_app.readers.copilot_vscode.reader import CopilotVscodeReader

__all__ = ["CopilotVscodeReader"]
