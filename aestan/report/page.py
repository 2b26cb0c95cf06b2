"""One self-contained HTML page from an analysis's template."""

from __future__ import annotations

import base64
import io
from dataclasses import dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from aestan.files import StrPath, atomic_path
from aestan.report.tables import format_number, format_probability, html_table

if TYPE_CHECKING:
    from markupsafe import Markup
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Page:
    """A template in ``<package>/templates`` that extends ``frame.html``, and its variables.

    Everything is escaped. Templates have four filters: ``frame | table(...)`` (see `html_table`),
    ``axes | figure(caption)``, ``value | number`` and ``value | probability``.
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
            table=html_table, figure=html_figure, number=format_number, probability=format_probability
        )
        environment.filters["file_name"] = lambda path: PurePath(path).name
        return environment.get_template(self.template).render(frame | self.context)


def html_figure(axes: Axes, caption: str) -> Markup:
    """Embed the figure that holds ``axes`` (or an array of axes) as a picture, and close it."""
    import matplotlib.pyplot as plt
    import numpy as np
    from markupsafe import Markup

    figure = np.ravel(np.asarray(axes, dtype=object))[0].get_figure(root=True)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=130, pil_kwargs={"compress_level": 3})
    plt.close(figure)
    return Markup(
        '<figure><img src="data:image/png;base64,{data}" alt="{caption}" width="{width}">'
        "<figcaption>{caption}</figcaption></figure>"
    ).format(
        data=base64.b64encode(picture.getvalue()).decode(),
        caption=caption,
        width=round(100 * figure.get_figwidth()),
    )
