"""Line icons on a 16-unit grid, inlined so that a page saved to disk keeps them."""

from functools import cache

from django.utils.html import format_html
from django.utils.safestring import SafeString

_RING = "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2z"

_PATHS = {
    # Statuses
    "working": "M8 4.5a3.5 3.5 0 1 0 0 7a3.5 3.5 0 0 0 0-7z",
    "idle": "M8 4a4 4 0 1 0 0 8a4 4 0 0 0 0-8z",
    "attention": "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.01",
    "clock": f"{_RING}M8 5v3l2 1.5",
    "pause": "M5.5 3.5v9M10.5 3.5v9",
    "check": "M3 8.5l3.2 3.2L13 4.5",
    "cross": "M4 4l8 8M12 4l-8 8",
    "stop": f"{_RING}M3.8 12.2l8.4-8.4",
    # Kinds of tool
    "command": "M3 4.5L6.5 8L3 11.5M8.5 12H13",
    "read": "M4 2h5l3.5 3.5V14H4zM9 2v3.5h3.5",
    "edit": "M2.5 13.5l.7-3.2L11 2.5L13.5 5l-7.8 7.8zM9.5 4L12 6.5",
    "search": "M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9zM10.5 10.5L14 14",
    "fetch": f"{_RING}M2 8h12M8 2c-3 3-3 9 0 12c3-3 3-9 0-12",
    "plan": "M2 4.5l1.2 1.2L5.5 3M2 11l1.2 1.2l2.3-2.7M8 4.5h6M8 11h6",
    "subagent": "M3.5 2.5v4a3 3 0 0 0 3 3H13M10 6.5l3 3l-3 3",
    "other": "M8 2l5.5 3v6L8 14l-5.5-3V5zM2.5 5L8 8l5.5-3M8 8v6",
    # The rest
    "bell": "M3 11.5h10L12 9.5V6.5a4 4 0 0 0-8 0v3zM6.8 14h2.4",
    "branch": "M4.5 2v12M11.5 3v2c0 3.5-7 2-7 6",
    "chevron": "M6 3.5L10.5 8L6 12.5",
    "compress": "M2.5 8h11M5.5 2.5L8 5l2.5-2.5M5.5 13.5L8 11l2.5 2.5",
    "copy": "M5.5 5.5h8v8h-8zM3 10.5h-.5v-8h8V3",
    "down": "M8 3v10M4 9l4 4l4-4",
    "download": "M8 2v8M5 7l3 3l3-3M2.5 11v2.5h11V11",
    "folder": "M2 3.5h4L7.5 5H14v7.5H2z",
    "info": f"{_RING}M8 7.5V11M8 5.2v.01",
    "keys": "M1.5 4h13v8h-13zM4.5 6.8v.01M8 6.8v.01M11.5 6.8v.01M5.5 9.5h5",
    "link": "M6.5 9.5l3-3M7.5 4.5l1-1a2.8 2.8 0 0 1 4 4l-1 1M8.5 11.5l-1 1a2.8 2.8 0 0 1-4-4l1-1",
    "loop": "M13 8a5 5 0 1 1-1.7-3.8L13 5.7M13 2.5v3.2H9.8",
    "more": "M3 7.5v1M8 7.5v1M13 7.5v1",
    "play": "M4.5 3l8 5l-8 5z",
    "plus": "M8 3v10M3 8h10",
    "raw": "M5.5 4.5L2 8l3.5 3.5M10.5 4.5L14 8l-3.5 3.5",
    "sliders": "M2 5h12M2 11h12M10.5 3v4M5.5 9v4",
    "star": "M8 2l1.8 3.9l4.2.5l-3.1 2.9l.8 4.2L8 11.4l-3.7 2.1l.8-4.2L2 6.4l4.2-.5z",
    "theme": f"{_RING}M8 2v12M8 5l4.5-1M8 8.5l6-1.5M8 11.5l5.5-1.5",
    "thought": "M6 14h4M6 11.5c0-2-2.2-2.5-2.2-5.3a4.2 4.2 0 0 1 8.4 0C12.2 9 10 9.5 10 11.5z",
    "trash": "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.5 9h7l.5-9",
    "up": "M8 13V3M4 7l4-4l4 4",
    "upload": "M8 10V2M5 5l3-3l3 3M2.5 11v2.5h11V11",
}


@cache
def icon(name: str) -> SafeString:
    return format_html(
        '<svg class="icon" viewBox="0 0 16 16" aria-hidden="true"><path d="{}"/></svg>',
        _PATHS[name],
    )
