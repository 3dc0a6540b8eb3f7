"""Pages that look across sessions: search, usage, files and projects."""
