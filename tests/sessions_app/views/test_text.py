import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sessions_app.render.ansi import render_ansi
from sessions_app.render.excerpts import (
    MAX_CHUNK_CHARS,
    context_preview,
    excerpt,
    next_chunk,
    preview,
    relative,
)
from sessions_app.render.highlight import Highlighter
from sessions_app.render.markdown import MAX_MARKDOWN_CHARS, render_markdown
from sessions_app.render.template_loader import without_indentation
from sessions_app.templatetags import display


def test_markdown_is_rendered_and_code_highlighted():
    html = render_markdown(
        "# Plan\n**Bold** [docs](https://example.com)\n```python\nimport os\n```"
    )
    assert "<h3>Plan</h3>" in html
    assert "<strong>Bold</strong>" in html
    assert '<a href="https://example.com" rel="noopener noreferrer">docs</a>' in html
    assert '<span class="kn">import</span>' in html


@pytest.mark.parametrize(
    "text",
    [
        '<div hx-get="/x" hx-trigger="load">text</div>',
        "[text](javascript:alert(1))",
        "[text](/sessions/x/delete/)",
        "[text](//example.com/x)",
        "![text](https://example.com/pixel.png)",
        "| text |\n|--:|\n| 1 |",
        '```"><img src=x>\ntext\n```',
    ],
)
def test_markdown_neither_loads_nor_runs_anything(text, elements):
    html = render_markdown(text)
    assert "text" in html
    for tag, attributes in elements(html):
        assert tag not in ("img", "script", "div")
        assert set(attributes) <= {"href", "rel"}
        assert attributes.get("href", "https://").startswith("https://")


def test_markdown_that_is_long_or_expands_is_shown_plain():
    long = "**a** " * MAX_MARKDOWN_CHARS
    expanding = f"[a]: https://example.com/{'x' * 2000}\n\n" + "[a] " * 300
    for text in (long, expanding):
        assert render_markdown(text) == f'<div class="plain">{text}</div>'


@pytest.mark.parametrize(
    ("output", "html"),
    [
        ("\x1b[1;31mE\x1b[0m <b>", '<span class="ansi-bold ansi-1">E</span> &lt;b&gt;'),
        ("\x1b[92mok\x1b[39m.", '<span class="ansi-2">ok</span>.'),
        ("\x1b[38;5;196mred", '<span class="ansi-1">red</span>'),
        ("\x1b[48;2;0;200;10mgreen", '<span class="ansi-on-2">green</span>'),
        ("\x1b]0;title\x07\x1b[2Ka\r\nb\x1b", "a\nb"),
    ],
)
def test_terminal_colours_are_kept_and_other_escapes_dropped(output, html):
    assert render_ansi(output) == html


def test_marks_go_around_text_and_never_into_markup():
    html = Highlighter("span amp ansi").mark(render_ansi("\x1b[31mspan & amp"))
    assert html == '<span class="ansi-1"><mark>span</mark> &amp; <mark>amp</mark></span>'


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.lists(st.integers(0, 3000), min_size=1, max_size=80), st.floats(0, 0.999))
def test_an_excerpt_covers_the_text_and_shows_the_match(line_lengths, share):
    text = "".join("x" * length + "\n" for length in line_lengths)
    match = int(len(text) * share)
    spans = excerpt(text, 14, 8, [match])
    assert "".join(text[span.start : span.stop] for span in spans) == text
    assert any(span.shown and span.start <= match < span.stop for span in spans)
    assert sum(span.stop - span.start for span in spans if span.shown) < 6000


def test_an_omission_is_served_in_bounded_chunks():
    text = "line\n" * MAX_CHUNK_CHARS
    shown, rest = next_chunk(text, 5, len(text))
    assert shown.stop - shown.start <= MAX_CHUNK_CHARS
    assert (rest.start, rest.stop, rest.shown) == (shown.stop, len(text), False)


def test_only_paths_below_the_directory_become_relative():
    assert relative("cp /app/a.py /srv/app/b.py /app/", "/app") == "cp a.py /srv/app/b.py /app/"


def test_figures_are_short_and_an_unknown_cost_is_not_zero():
    assert [display.tokens(n) for n in (0, 999, 1234, 999_999, 25_400_000)] == [
        *("0", "999", "1.23k", "1M", "25.4M")
    ]
    assert [display.cost(n) for n in (None, 0, 0.001, 1234.5)] == [
        *("unpriced", "$0.00", "<$0.01", "$1,234.50")
    ]
    assert [display.duration(n) for n in (400, 59_700, 3_720_000)] == ["0.4s", "1m 0s", "1h 2m"]


@pytest.mark.parametrize(
    ("shorten", "text", "line"),
    [
        (preview, "**Planning**\n\nI will use `ls`.", "Planning: I will use ls."),
        (preview, "## Found:\nTwo files", "Found: Two files"),
        (preview, "**Planning**", "Planning"),
        (context_preview, "<task-id>a1</task-id>\n<summary>Tests ended</summary>", "Tests ended"),
        (context_preview, "<ide_state>\n <cwd>/mill</cwd></ide_state>", "Ide state: /mill"),
        (context_preview, "Keep Vec<u8> as it is", "Keep Vec<u8> as it is"),
    ],
)
def test_a_folded_line_reads_as_a_sentence(shorten, text, line):
    assert shorten(text) == line


@pytest.mark.parametrize(
    ("source", "loaded"),
    [
        ('<div a="1"\n     b="2">\n  <b>x</b>\n  y\n</div>\n', '<div a="1" b="2"><b>x</b> y</div>'),
        ("<p>\n  <pre>a\n  b</pre>\n</p>", "<p><pre>a\n  b</pre></p>"),
        ("<textarea>\n  a</textarea>", "<textarea>\n  a</textarea>"),
    ],
)
def test_templates_lose_only_white_space_that_is_not_shown(source, loaded):
    assert without_indentation(source) == loaded
