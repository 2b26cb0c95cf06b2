"""A plot on a page."""

import base64
import io
import warnings
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from markupsafe import Markup
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_DOTS_PER_INCH = 130
_CSS_PIXELS_PER_INCH = 100


def html_figure(axes: Axes, caption: str, shown: int | None = None, of: int | None = None) -> Markup:
    """Embed the figure that holds ``axes`` (or an array of axes) as a picture, and close it.

    Where it draws only ``shown`` rows ``of`` more, the caption says so.
    """
    import matplotlib.pyplot as plt
    from markupsafe import Markup

    from aestan.report.fonts import add_fallback_fonts

    figure = np.ravel(np.asarray(axes, dtype=object))[0].get_figure(root=True)
    plt.close(figure)
    kind, picture = ("png", _png(figure)) if add_fallback_fonts(figure) else ("svg+xml", _svg(figure))
    if shown is not None and of is not None and shown < of:
        caption = f"{caption} Only {shown:,} of {of:,} are shown."
    return Markup(
        '<figure><img src="data:image/{kind};base64,{data}" alt="{caption}" width="{width}">'
        "<figcaption>{caption}</figcaption></figure>"
    ).format(
        kind=kind,
        data=base64.b64encode(picture).decode(),
        caption=caption,
        width=round(_CSS_PIXELS_PER_INCH * figure.get_figwidth()),
    )


def _png(figure: Figure) -> bytes:
    """``savefig`` would draw everything twice, once only to lay it out."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    picture = io.BytesIO()
    figure.set_dpi(_DOTS_PER_INCH)
    FigureCanvasAgg(figure).print_png(picture, pil_kwargs={"compress_level": 3})
    return picture.getvalue()


def _svg(figure: Figure) -> bytes:
    """This machine has no font for some letter, so the text is left as text for the reader's browser to draw."""
    from matplotlib import rc_context
    from matplotlib.collections import Collection

    for marks in figure.findobj(Collection):
        marks.set_rasterized(True)
    picture = io.BytesIO()
    with rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does not support")
        figure.savefig(picture, format="svg", dpi=_DOTS_PER_INCH, metadata={"Date": None})
    return picture.getvalue()
