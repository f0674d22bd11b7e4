"""Controls and pictures that work in marimo and in Jupyter.

marimo runs a cell again when a control that it names is moved. Jupyter does not, so there ``show`` listens to
the controls itself.
"""

import io
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from lpmdp.errors import InvalidProblem, require


def slider(label: str, steps: Iterable[float], value: float) -> Any:
    """A slider over ``steps``. A ``value`` that is not among them becomes one more step."""
    options = sorted({*steps, value})
    if _in_jupyter():
        return _widget("SelectionSlider", label, options, value, continuous_update=False)
    import marimo

    return marimo.ui.slider(steps=options, value=value, label=label, show_value=True)


def choice(label: str, options: Sequence[str], value: str) -> Any:
    if value not in options:
        raise InvalidProblem(f"The {label} must be one of {', '.join(options)}, not {value!r}.")
    if _in_jupyter():
        return _widget("RadioButtons", label, options, value)
    import marimo

    return marimo.ui.radio(list(options), value=value, label=label, inline=True)


def controls(*elements: Any) -> Any:
    """Display sliders and choices. This is the last expression of the cell that makes them."""
    if _in_jupyter():
        from IPython.display import display

        return display(*elements)
    import marimo

    return marimo.hstack(elements, justify="start", wrap=True)


def panels(count: int) -> Any:
    """Axes side by side. pyplot does not know of their figure, so Jupyter does not show it a second time."""
    from matplotlib.figure import Figure

    return Figure(figsize=(6.4 if count == 1 else 10, 3.8), layout="constrained").subplots(1, count)


def show(draw: Callable[..., Any], *elements: Any) -> Any:
    """Display what ``draw`` returns for the values of some controls, and again whenever one moves."""

    def output() -> Any:
        return draw(*(element.value for element in elements))

    if not _in_jupyter():
        return output()
    from IPython.display import display

    place = display(_for_jupyter(output()), display_id=True)
    for element in elements:
        element.observe(lambda _change: place.update(_for_jupyter(output())), "value")
    return None


def _in_jupyter() -> bool:
    return "IPython" in sys.modules and sys.modules["IPython"].get_ipython() is not None


def _widget(kind: str, label: str, options: Sequence[Any], value: Any, **settings: Any) -> Any:
    require("ipywidgets", "lessons")
    import ipywidgets

    style = {"description_width": "initial"}
    return getattr(ipywidgets, kind)(description=label, options=options, value=value, style=style, **settings)


def _for_jupyter(output: Any) -> Any:
    """Jupyter displays a figure only once pyplot has drawn one, so a figure becomes an image."""
    if not hasattr(output, "savefig"):
        return output
    from IPython.display import Image

    output.savefig(image := io.BytesIO(), format="png")
    return Image(image.getvalue())
