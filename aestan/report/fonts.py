"""Names in any script, drawn with whichever installed fonts have their letters."""

from functools import cache

from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.text import Text

_REGULAR_WEIGHT = 400


class LegibleFigure(Figure):
    """A figure that finds fonts for its labels as it is drawn, so that no plot has to."""

    def draw(self, renderer: RendererBase) -> None:
        add_fallback_fonts(self)
        super().draw(renderer)


def add_fallback_fonts(figure: Figure) -> bool:
    """Give each label the fonts that its letters need, and return whether every letter has one."""
    for axes in figure.axes:
        # Ticks have no text until they are asked for it.
        axes.get_xticklabels(), axes.get_yticklabels()
    complete = True
    for label in figure.findobj(Text):
        if not label.get_text().isascii():
            own = label.get_fontfamily()
            letters = {letter for letter in label.get_text() if letter.isprintable()}
            needed = {_family_with(letter, own[0]) for letter in letters}
            complete &= None not in needed
            label.set_fontfamily([*own, *sorted(filter(None, needed - set(own)))])
    return complete


@cache
def _family_with(letter: str, preferred: str) -> str | None:
    having = (family for family in (preferred, *_installed()) if ord(letter) in _letters(family))
    return next(having, None)


@cache
def _installed() -> list[str]:
    """Return the upright families, those without serifs first. Last Resort has only a box for each script."""
    upright = {
        font.name
        for font in fontManager.ttflist
        if font.style == "normal" and font.weight == _REGULAR_WEIGHT and "Last Resort" not in font.name
    }
    return sorted(upright, key=lambda name: ("Sans" not in name, "Mono" in name, name))


@cache
def _letters(family: str) -> frozenset[int]:
    return frozenset(get_font(findfont(FontProperties(family=[family]))).get_charmap())
