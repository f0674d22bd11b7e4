"""Fills the template. It escapes everything but the graphs, whose text matplotlib has escaped."""

import io
import re
import warnings
from typing import Any, NamedTuple

import jinja2
import matplotlib.style
from markupsafe import Markup
from matplotlib.figure import Figure

from lpmdp.claims.search.result import Report, versions
from lpmdp.claims.storage import display
from lpmdp.claims.storage.counterexample import Counterexample
from lpmdp.formats.files import PathLike, write_atomically
from lpmdp.instances.cases import model_of
from lpmdp.model.checks import printable
from lpmdp.reporting import plots, verdicts
from lpmdp.reporting.html.formulas import Typesetter
from lpmdp.reporting.html.scatter import scatter
from lpmdp.reporting.plots.models import MAX_STATES, has_numbers
from lpmdp.reporting.text import action_names, state_names
from lpmdp.theorems.measurements import measured
from lpmdp.theorems.source import credit

_READABLE = 150  # arrows, past which a graph shows less than the table does


class Graph(NamedTuple):
    svg: Markup
    has_numbers: bool


def write_html(report: Report, path: PathLike) -> None:
    write_atomically(path, to_html(report))


def to_html(report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shown,
    )
    topics = list(dict.fromkeys(result.claim.topic for result in report.results))
    # The page is the same whatever the user's matplotlibrc says. Text is left for the browser to set.
    with matplotlib.style.context(["default", {"svg.fonttype": "none", "svg.hashsalt": "lpmdp"}]):
        return environment.get_template("report.html.jinja").render(
            report=report,
            results=sorted(report.results, key=lambda result: topics.index(result.claim.topic)),
            has_topics=len(topics) > 1,
            outcome=_outcome(report),
            words=re.compile(r"[^._-]+[._-]*|[._-]+").findall,
            measured=measured,
            credit=credit,
            summary=verdicts.summary(report).plain,
            versions=versions(),
            typesetter=Typesetter(),
            remark=verdicts.remark,
            sources=verdicts.SOURCES,
            scatter=scatter,
            graph=_graph,
            layout=_layout,
        )


def _outcome(report: Report) -> str:
    """The class of the summary line. A run in which nothing applied is no success."""
    if not all(result.as_expected for result in report.results):
        return "surprise"
    return "held" if any(result.instances for result in report.results) else "inconclusive"


def _shown(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.4g}"
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _graph(found: Counterexample) -> Graph | None:
    mdp, figure, svg = model_of(found.instance), Figure((5, 4.4)), io.StringIO()
    if len(mdp.successors.states) > _READABLE or mdp.n_states > MAX_STATES:
        return None
    plots.graph(mdp, ax=figure.add_axes((0, 0, 1, 1)))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(svg, format="svg", bbox_inches="tight", metadata=unsigned)
    return Graph(Markup(svg.getvalue()[svg.getvalue().index("<svg") :]), has_numbers(mdp))


def _layout(found: Counterexample) -> display.Layout:
    layout, mdp = found.layout, model_of(found.instance)
    states, actions = state_names(mdp), action_names(mdp)
    return layout._replace(rows=[[states[int(x)], actions[int(a)], *rest] for x, a, *rest in layout.rows])
