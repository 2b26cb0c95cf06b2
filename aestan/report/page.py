"""One self-contained HTML page from an analysis's template."""

import re
from dataclasses import dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from aestan.files import StrPath, atomic_path
from aestan.report.html_figure import html_figure
from aestan.report.html_table import html_table
from aestan.report.tables import format_number, format_probability
from aestan.wording import counted, joined, listed

if TYPE_CHECKING:
    from markupsafe import Markup

# Users' text is escaped, so only a template's own headings match.
_HEADING = re.compile(r"<h2([^>]*)>(.*?)</h2>", re.DOTALL)


@dataclass(frozen=True)
class Page:
    """A template in ``<package>/templates`` that extends ``frame.html``, and its variables.

    Everything is escaped. Templates have the filters ``frame | table(...)`` (see `html_table`),
    ``axes | figure(caption)`` (see `html_figure`), ``number``, ``probability``, and `aestan.wording`'s
    ``counted``, ``joined`` and ``listed``.
    """

    package: str
    template: str
    context: dict[str, Any]

    def write(self, path: StrPath, **frame: Any) -> None:
        html = self.render(**frame)
        with atomic_path(path) as staged:
            staged.write_text(html, "utf-8", errors="replace")

    def render(self, **frame: Any) -> str:
        from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

        environment = Environment(
            loader=ChoiceLoader([PackageLoader(self.package), PackageLoader("aestan.report")]),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters.update(
            table=html_table,
            figure=html_figure,
            number=format_number,
            probability=format_probability,
            counted=counted,
            joined=joined,
            listed=listed,
            file_name=lambda path: PurePath(path).name,
            with_contents=_with_contents,
        )
        return environment.get_template(self.template).render(frame | self.context)


def _with_contents(sections: str) -> Markup:
    """Return the sections under a list of links to their headings."""
    from markupsafe import Markup

    links: list[str] = []

    def anchored(heading: re.Match[str]) -> str:
        anchor = f"section-{len(links) + 1}"
        links.append(f'<li><a href="#{anchor}">{heading[2]}</a></li>')
        return f'<a id="{anchor}"></a>{heading[0]}'

    body = _HEADING.sub(anchored, str(sections))
    return Markup(f'<nav aria-label="Contents"><b>Contents</b><ol>{"".join(links)}</ol></nav>\n{body}')
