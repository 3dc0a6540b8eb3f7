"""A file's lines, each beside the session that wrote it."""

from pathlib import Path

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.safestring import mark_safe
from django.views.decorators.http import require_safe
from pydantic import Field

from sessions_app.render.code_lines import CodeLines
from sessions_app.search.blame.lines import blame, in_blocks
from sessions_app.views.parameters import Parameters


class BlameParameters(Parameters):
    path: str = Field(max_length=4096, pattern="^[/~]")


@require_safe
def blame_page(request: HttpRequest) -> HttpResponse:
    path = Path(BlameParameters.read(request.GET).path)
    lines = blame(path)
    code = CodeLines(path.name, [line.text for line in lines])
    code.prepare(1, len(lines))
    blocks = [
        (
            block[0],
            mark_safe(
                "".join(f'<li id="L{n}">{code.html(n)}</li>' for n in (e.number for e in block))
            ),
        )
        for block in in_blocks(lines)
    ]
    written = [line.origin.session.id for line in lines if line.origin]
    context = {
        "path": path,
        "blocks": blocks,
        "total": len(lines),
        "written": len(written),
        "sessions": len(set(written)),
    }
    return render(request, "reports/blame.html", context)
