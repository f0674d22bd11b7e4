"""The MODEL argument and its options, which every command that takes a model shares."""

import difflib
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

from lpmdp.errors import InvalidModel
from lpmdp.formats import files, gym, numbers
from lpmdp.formats.listing import Listing
from lpmdp.formats.objective import Objective
from lpmdp.formats.text import name_and_settings
from lpmdp.instances.models import NAMED
from lpmdp.model.checks import quoted
from lpmdp.model.criteria import CRITERIA
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import Problem
from lpmdp.reporting.text import state_names

MODEL_HELP = (
    "MODEL is a file (a .csv list, Cassandra's .mdp or .pomdp, PRISM, JANI, .drn, .tra, the course format, "
    ".json or .npz), a Gymnasium table such as gym:Taxi-v4 or gym:FrozenLake-v1,map_name=8x8, or a built-in "
    f"name with any settings, such as riverswim,states=100. The names are {', '.join(NAMED)}."
)
_OPTIONS: dict[str, dict[str, Any]] = {
    "discount": {"metavar": "G", "help": "γ, read exactly; 1 means total reward. Default: the model's own."},
    "criterion": {
        "type": click.Choice(list(CRITERIA)),
        "help": "average is the long-run reward per step, and total the sum of rewards until the end.",
    },
    "horizon": {"type": click.IntRange(1), "metavar": "H", "help": "Stop after this many steps."},
    "goal": {
        "multiple": True,
        "metavar": "STATE",
        "help": "A state to reach, or a label of Storm's. Repeatable.",
    },
    "minimise": {"is_flag": True, "help": "The model's rewards are costs."},
    "start": {"metavar": "STATE", "help": "The state to start in, or uniform. Default: the model's own."},
    "rewards": {"metavar": "FILE|NAME", "help": "A separate file of rewards, or a reward structure's name."},
    "constants": {"metavar": "N=3,p=0.5", "help": "Values for the constants of a PRISM or JANI model."},
    "outcome": {"metavar": "ID", "help": "Which model to read from a CSV file that holds several."},
    "layout": {"metavar": "AXES", "help": "The axes of P in a plain .npz; asn is action, state, next state."},
}
_OF_FILES = ("rewards", "constants", "outcome", "layout")


class ModelArgument(NamedTuple):
    """MODEL, and those of its options that were given."""

    name: str
    options: dict[str, Any]

    @property
    def files(self) -> list[str]:
        """What no output may overwrite."""
        return [self.name, *filter(None, [self.options.get("rewards")])]

    def model(self) -> MDP:
        """Of a stored problem, only the model is taken, and a note says so."""
        found = self.instance()
        if isinstance(found, MDP):
            return found
        note = f"The file holds a {type(found).__name__} problem. Only its model is used."
        return found.mdp.replace(notes=(*found.mdp.notes, note))

    def instance(self) -> MDP | Problem:
        options = dict(self.options)
        if "discount" in options:
            numbers.exact(options["discount"], "--discount")
        start = options.pop("start", None)
        found = _read(self.name, options)
        if start is None:
            return found
        if isinstance(found, MDP):
            return _started(found, start)
        return found.replace(mdp=_started(found.mdp, start))


def model_argument(required: bool = True) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Gives a command MODEL and its options, as one parameter ``model``: a ``ModelArgument`` or None."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def gathering(model: str | None, **parameters: Any) -> Any:
            given = {name: value for name in _OPTIONS if (value := parameters.pop(name))}
            if model is None and given:
                raise click.UsageError(f"--{next(iter(given))} describes a MODEL. Name one, or leave it out.")
            return command(model=None if model is None else ModelArgument(model, given), **parameters)

        for name, settings in reversed(_OPTIONS.items()):
            click.option(f"--{name}", **settings)(gathering)
        return click.argument("model", required=required)(gathering)

    return decorate


def _read(model: str, options: dict[str, Any]) -> MDP | Problem:
    path, name = Path(model), model.partition(",")[0]
    if not model.startswith("gym:") and (path.is_file() or name not in NAMED):
        if not path.exists():
            near = difflib.get_close_matches(name, NAMED, n=1)
            cure = f"Did you mean {near[0]}?" if near else MODEL_HELP
            raise InvalidModel(f"There is no file or built-in model {quoted(model)}. {cure}")
        return files.load(path, **options)
    if unused := [option for option in _OF_FILES if option in options]:
        raise InvalidModel(f"--{unused[0]} says how to read a file. Leave it out here.")
    if name in NAMED:
        return _built_in(model, Objective(**options))
    return gym.from_gymnasium(model.removeprefix("gym:"), **options)


def _built_in(text: str, objective: Objective) -> MDP:
    name, settings = name_and_settings(text)
    known = inspect.signature(NAMED[name]).parameters
    for key, value in settings.items():
        kind = int if key in known and known[key].annotation is not float else (int, float)
        if key not in known or key == "options" or not isinstance(value, kind):
            listed = ", ".join(f"{x.name}={x.default}" for x in known.values() if x.name != "options")
            raise InvalidModel(
                f"{name} has no setting {quoted(f'{key}={value}')}. It has: {listed or 'none'}."
            )
    mdp = NAMED[name](**settings)
    if objective == Objective():
        return mdp
    defaults = {"criterion": mdp.criterion} | ({} if objective.horizon else mdp.flow.options)
    labels = mdp.state_labels, mdp.action_labels
    return Listing(mdp.entries, mdp.available.shape, *labels, mdp.initial, defaults=defaults).model(objective)


def _started(mdp: MDP, start: str) -> MDP:
    states = state_names(mdp)
    if start not in (*states, "uniform"):
        raise InvalidModel(f"--start is {quoted(start)}, which is not a state. Name one, or say uniform.")
    return mdp.replace(initial=np.array(states) == start if start in states else None)
