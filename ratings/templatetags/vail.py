"""Filters that every template can use."""

from django import template

from ratings.markdown import render_markdown

register = template.Library()
register.filter("markdown", render_markdown)


@register.filter
def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60:02} min"


@register.filter
def passes(results: list[bool]) -> str:
    return f"{sum(results)} of {len(results)}" if results else "–"
