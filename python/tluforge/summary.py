"""A result's sites and conclusion, as text or as HTML. A model's names stay text."""

from html import escape

from .report import SiteReport

HEADS = "site", "input bits", "form", "inputs checked", "wrong", "largest error"
FEW_SITES = 12  # a notebook folds a longer table away


def _rows(sites: list[SiteReport]) -> list[tuple[str, ...]]:
    return [
        (
            it.name,
            ",".join(map(str, it.bits)),
            it.form,
            *(f"{n:,}" for n in (it.points, it.inexact, it.max_error)),
        )
        for it in sites
    ]


def _printable(text: str) -> str:
    return "".join(it if it.isprintable() else "?" for it in text)


def as_text(sites: list[SiteReport], conclusion: list[str]) -> str:
    rows = [HEADS, *(tuple(map(_printable, it)) for it in _rows(sites))]
    widths = [max(map(len, it)) for it in zip(*rows, strict=True)]
    lines = [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        for name, *rest in rows
    ]
    return "\n".join([*lines, "", *conclusion])


def as_html(sites: list[SiteReport], conclusion: list[str], has_passed: bool) -> str:
    def line(tag: str, cells: tuple[str, ...]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(it)}</{tag}>" for it in cells) + "</tr>"

    *notes, verdict = map(escape, conclusion)
    colour = "#1a7f37" if has_passed else "#cf222e"
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f'<p><strong style="color: {colour}">{verdict}</strong></p>'
        f"<ul>{''.join(f'<li>{it}</li>' for it in notes)}</ul>"
        f"<details{' open' * (len(sites) <= FEW_SITES)}><summary>Sites: {len(sites)}</summary>"
        f"<table><thead>{line('th', HEADS)}</thead>"
        f"<tbody>{''.join(line('td', it) for it in _rows(sites))}</tbody></table></details></div>"
    )
