"""Formulas as outlines, set by matplotlib's mathtext. They need no font, and can hold no markup."""

import re
from typing import Any, NamedTuple

from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.path import Path
from matplotlib.textpath import TextToPath

_FONT = FontProperties(size=TextToPath.FONT_SCALE, math_fontfamily="cm")
_LONGEST = 1_000
_SYNONYMS = {"le": "leq", "ge": "geq", "tfrac": "frac", "lVert": "Vert", "rVert": "Vert", "bm": "boldsymbol"}
_TOKEN = re.compile(r"\\[A-Za-z]+|\\.|.", re.DOTALL)
_OPENING, _CLOSING = ("{", "(", "[", r"\left"), ("}", ")", "]", r"\right")
_SIZES = (r"\big", r"\Big", r"\bigl", r"\bigr", r"\Bigl", r"\Bigr")  # which mathtext does not know
_BREAKS = ("=", "+", r"\leq", r"\geq", r"\Rightarrow", r"\to", r"\quad", r"\qquad")
_OPERATORS = (r"\log", r"\sum", r"\frac")  # before which mathtext leaves less room than TeX
_COMMANDS = {Path.MOVETO: "M", Path.LINETO: "L", Path.CURVE3: "Q", Path.CURVE4: "C"}


class Piece(NamedTuple):
    """Part of a formula, in hundredths of an em, with y upwards from the baseline."""

    width: float
    height: float
    depth: float
    glyphs: list[tuple[int, float, float, float]]  # outline's number, x, y, scale
    rules: str  # the path of the fraction bars


class Typesetter:
    """Keeps one outline of each glyph for the whole page."""

    def __init__(self) -> None:
        self._engine = TextToPath()
        self._characters = get_font(findfont("STIXGeneral")).get_charmap()  # others would become a dummy sign
        self._glyphs: dict[Any, Any] = {}

    def formula(self, latex: str) -> list[Piece]:
        """Pieces between which a line may break. There are none if mathtext cannot read the formula."""
        if len(latex) > _LONGEST or any(ord(c) not in self._characters for c in "".join(latex.split())):
            return []
        try:
            return [self._piece(part) for part in _parts(latex)]
        except (ValueError, RecursionError):
            return []

    def outlines(self) -> list[str]:
        return [_path(*outline) for outline in self._glyphs.values()]

    def _piece(self, latex: str) -> Piece:
        text = f"${latex}$"
        width, height, depth = self._engine.get_text_width_height_descent(text, _FONT, ismath=True)
        placed, self._glyphs, rules = self._engine.get_glyphs_mathtext(_FONT, text, self._glyphs)
        numbers = {name: i for i, name in enumerate(self._glyphs)}
        glyphs = [(numbers[name], float(x), float(y), float(scale)) for name, x, y, scale in placed]
        return Piece(width, height, depth, glyphs, "".join(_path(*rule) for rule in rules))


def _parts(latex: str) -> list[str]:
    """Cut before each relation or sum that no bracket encloses."""
    parts, depth = [""], 0
    for token in _TOKEN.findall(" ".join(latex.strip().strip("$").split())):
        if token == "$":
            raise ValueError("The text is not one formula.")
        if token in _SIZES:
            continue
        token = "\\" + _SYNONYMS[token[1:]] if token[1:] in _SYNONYMS else token
        if depth == 0 and token in _BREAKS and not parts[-1].endswith(("^", "_")):
            parts.append("")
            token += r"\:" * (token == "+")  # mathtext takes a leading plus for a sign, and sets it close
        depth += (token in _OPENING) - (token in _CLOSING)
        parts[-1] += r"\," + token if token in _OPERATORS and not parts[-1].endswith(("^", "_")) else token
    return [part for part in parts if part.strip()]


def _path(vertices: Any, codes: Any) -> str:
    if not len(vertices):
        return ""
    segments = Path(vertices, codes).iter_segments(simplify=False)
    return "".join(
        _COMMANDS[code] + " ".join(f"{x:.1f}" for x in points) if code in _COMMANDS else "Z"
        for points, code in segments
    )
