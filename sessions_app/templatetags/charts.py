"""The Usage page's chart."""

from django import template
from django.template.defaultfilters import date
from django.utils.safestring import SafeString, mark_safe

from sessions_app.reports.chart import Bar
from sessions_app.templatetags.display import cost, tokens

register = template.Library()


@register.filter
def bar_tooltip(bar: Bar, measure: str) -> str:
    """The bar's days and total, then a line for each of its segments."""

    def amount(value: float) -> str:
        return cost(value) if measure == "cost" else tokens(int(value))

    days = " to ".join(date(day, "D j M Y") for day in dict.fromkeys([bar.first, bar.last]))
    segments = [f"{each.name or 'Others'}: {amount(each.value)}" for each in bar.segments]
    return "\n".join([f"{days}: {amount(bar.value)}", *segments])


@register.filter
def rectangles(bar: Bar) -> SafeString:
    """A bar's segments. Only numbers go into them, so nothing needs escaping."""
    across = f'x="{bar.x:.2f}%" width="{bar.width:.2f}%"'
    return mark_safe(
        "".join(
            f'<rect class="series-{each.colour:d}" {across}'
            f' y="{each.y:.2f}%" height="{each.height:.2f}%" />'
            for each in bar.segments
        )
    )
