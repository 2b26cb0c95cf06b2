"""What the plots of a trial share."""

from typing import TYPE_CHECKING, Any

from aestan.report.theme import INK, distinct_colours

if TYPE_CHECKING:
    from collections.abc import Sequence

    from matplotlib.axes import Axes


def arm_colours(arms: Sequence[str], control: str) -> dict[str, str]:
    """Return the colour of each arm, the same in every plot."""
    treated = [arm for arm in arms if arm != control]
    colours = dict(zip(treated, distinct_colours(len(treated)), strict=True))
    return {arm: colours.get(arm, INK) for arm in arms}


def legend(ax: Axes, **options: Any) -> Axes:
    if ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False, fontsize=9, **options)
    return ax
