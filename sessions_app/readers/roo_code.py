"""Roo Code's store: the task folders of Cline, with another way to count input."""

from sessions_app.readers.formats.cline_tasks import TaskReader


class RooCodeReader(TaskReader):
    input_has_cache_since = 1_761_955_200_000  # 1 November 2025
