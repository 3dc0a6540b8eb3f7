"""The Usage page's chart."""

from django import template
from django.template.defaultfilters import date
from django.utils.html import format_html

from sessions_app.reports.chart import Bar, BarSegment
from sessions_app.templatetags.display import cost, percent, tokens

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
def rectangle(bar: Bar, segment: BarSegment) -> str:
    """The attributes that place one segment of a bar."""
    box = map(percent, (bar.x, bar.width, segment.y, segment.height))
    return format_html('x="{}" width="{}" y="{}" height="{}"', *box)
