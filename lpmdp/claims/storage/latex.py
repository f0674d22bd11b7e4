"""A counterexample as displayed formulas in LaTeX, which need no package."""

import re

from lpmdp.claims.storage.display import Layout

_SYMBOLS = {"γ": r"\gamma", "η": r"\eta", "α": r"\alpha", "θ": r"\theta", "ν₀": r"\nu_0", "φ": r"\varphi"}
_SYMBOLS |= {"ψ": r"\psi", "π": r"\pi", "π_ref": r"\pi_{\mathrm{ref}}", "μ_ref": r"\mu_{\mathrm{ref}}"}
_SYMBOLS |= {"x": "x", "a": "a", "r": "r", "P(·|x,a)": r"P(\cdot \mid x,a)"}


def formulas(table: Layout, left: float, sign: str, right: float) -> str:
    """The facts, the table, and the two sides with ``sign`` between them."""
    facts, header, rows, left_out = table
    values = r",\quad ".join(f"{_symbol(name)} = {_formula(value)}" for name, value in facts.items())
    body = [" & ".join(map(_formula, row)) + r" \\" for row in rows] + [r"\vdots \\"] * bool(left_out)
    sides = f" {sign} ".join(_formula(f"{side:.8g}") for side in (left, right))
    lines = [
        rf"\[ {values} \]",
        rf"\[ \begin{{array}}{{{'c' * len(header)}}}",
        " & ".join(map(_symbol, header)) + r" \\ \hline",
        *body,
        r"\end{array} \]",
        rf"\[ \mathrm{{left}} = {sides} = \mathrm{{right}} \]",
    ]
    return "\n".join(lines) + "\n"


def _symbol(name: str) -> str:
    """Names come from users, so all but letters, digits and plain punctuation is dropped."""
    return _SYMBOLS.get(name) or rf"\mbox{{{re.sub(r'[^A-Za-z0-9.,()=+-]+', ' ', name)}}}"


def _formula(value: str) -> str:
    if not re.fullmatch(r"[-+0-9e./(),: ]+", value):
        return _symbol(value)
    value = re.sub(r"(\d+)/(\d+)", r"\\frac{\1}{\2}", value)
    return re.sub(r"e\+?(-?)0*(\d+)", r" \\cdot 10^{\1\2}", value)
