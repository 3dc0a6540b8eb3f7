"""Pages of a long list, addressed by `offset` in the URL."""

from dataclasses import dataclass

from django.http import HttpRequest

from sessions_app.http import whole_number


@dataclass(frozen=True)
class Window:
    offset: int
    size: int

    @property
    def end(self) -> int:
        return self.offset + self.size

    @property
    def previous(self) -> int:
        return max(0, self.offset - self.size)


def requested_window(request: HttpRequest, size: int) -> Window:
    return Window(whole_number(request, "offset", 0), size)
