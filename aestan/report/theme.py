"""The look of every plot. Matplotlib's global settings are left alone."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, RED, GREEN, ORANGE, PURPLE, SKY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"
# Two of Paul Tol's, in place of their yellow, which is faint on white.
INDIGO, OLIVE = "#332288", "#999933"
GREY, INK = "#9AA3AB", "#22292F"
PALETTE = (BLUE, RED, GREEN, ORANGE, PURPLE, SKY, INDIGO, OLIVE, INK)


def distinct_colours(count: int) -> list[str]:
    """Return a colour each for arms or groups. None repeats, and none is `INK`, which is left for a control."""
    if count < len(PALETTE):
        return list(PALETTE[:count])
    from matplotlib import colormaps, colors

    return [colors.to_hex(colour) for colour in colormaps["turbo"](np.linspace(0.05, 0.95, count))]


def new_axes(ax: Axes | None = None, width: float = 8.0, height: float = 4.0) -> Axes:
    """Return the caller's axes, or new ones, in the theme."""
    return _style(ax) if ax is not None else new_panels(1, 1, width, height)[0]


def new_panels(rows: int, columns: int, width: float = 8.0, height: float = 4.0, **options: Any) -> Any:
    """Return a flat array of new axes in the theme. ``options`` go to ``pyplot.subplots``."""
    import matplotlib.pyplot as plt

    from aestan.report.fonts import LegibleFigure

    options = {"figsize": (width, height), "layout": "constrained", "FigureClass": LegibleFigure, **options}
    _, panels = plt.subplots(rows, columns, squeeze=False, **options)
    for panel in panels.flat:
        _style(panel)
    return panels.ravel()


def plain(text: object, longest: int = 60) -> str:
    """Return a user's text as a label: shortened, and never read as mathtext or hidden from a legend."""
    label = " ".join(str(text).split())
    if len(label) > longest:
        label = label[: longest - 1] + "…"
    return (" " if label.startswith("_") else "") + label.replace("$", r"\$")


def ratio_axis(axis: Axis) -> None:
    """Give an axis a log scale with plain numbers on it. Call it after plotting."""
    from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

    axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
    decades = np.ptp(np.log10(axis.get_view_interval()))
    steps = (1,) if decades > 3.5 else (1, 2, 5) if decades > 1 else (1, 1.5, 2, 3, 5, 7)
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))


def forest(
    labels: Iterable[object], middle: Any, lower: Any, upper: Any, ax: Axes | None = None, colours: Any = BLUE
) -> Axes:
    """Draw one labelled point and interval a row, the first at the top."""
    names = [plain(label) for label in labels]
    ax = new_axes(ax, height=1.0 + 0.24 * max(len(names), 3))
    rows = np.arange(len(names))
    ax.hlines(rows, lower, upper, colors=colours, linewidth=1.5)
    ax.scatter(middle, rows, c=colours, s=22, zorder=3)
    ax.set_yticks(rows, names)
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    return ax


def _style(ax: Axes) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY, labelcolor=INK, labelsize=9)
    ax.grid(color="#E8EBEE", linewidth=0.7)
    ax.set_axisbelow(True)
    ax.set_prop_cycle(color=PALETTE)
    return ax
