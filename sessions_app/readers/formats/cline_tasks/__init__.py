"""The task folders of Cline's editor extension, which Roo Code and Kilo Code inherited."""

from sessions_app.readers.formats.cline_tasks.reader import TaskReader

__all__ = ["TaskReader"]
