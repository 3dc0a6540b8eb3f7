"""Gemini's message parts and chat files, which Gemini CLI and Qwen Code both write."""

FORMAT_VERSION = 2  # part of both readers' versions: raise it when a change here alters results
