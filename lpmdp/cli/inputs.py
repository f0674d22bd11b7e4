"""The MODEL argument and its options, which every command that takes a model shares."""

import difflib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from lpmdp.errors import InvalidModel
from lpmdp.formats import files, gym, numbers
from lpmdp.instances.models import NAMED
from lpmdp.model.checks import quoted
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import Problem

Command = TypeVar("Command", bound=Callable[..., Any])

MODEL_HELP = (
    "MODEL is a file (.csv, .mdp, .pomdp, .json, .npz), a Gymnasium table such as gym:Taxi-v4 or "
    f"gym:FrozenLake-v1,map_name=8x8, or a built-in name: {', '.join(NAMED)}."
)


def model_options(required: bool = True) -> Callable[[Command], Command]:
    """Gives a command the parameters of ``read_model``: model, discount, criterion and outcome."""
    parameters = (
        click.argument("model", required=required),
        click.option("--discount", metavar="G", help="γ in [0, 1), read exactly. Default: the model's own."),
        click.option(
            "--criterion",
            type=click.Choice(["discounted", "average"]),
            help="average is the long-run reward per step, and takes no discount.",
        ),
        click.option(
            "--outcome", metavar="ID", help="Which model to read from a CSV file that holds several."
        ),
    )

    def decorate(command: Command) -> Command:
        for parameter in reversed(parameters):
            command = parameter(command)
        return command

    return decorate


def read_model(
    model: str, discount: str | None = None, criterion: str | None = None, outcome: str | None = None
) -> MDP:
    """The model that MODEL names. Of a stored problem, only the model is taken, and a note says so."""
    found = read_instance(model, discount, criterion, outcome)
    if isinstance(found, MDP):
        return found
    note = f"The file holds a {type(found).__name__} problem. Only its model is used."
    return found.mdp.replace(notes=(*found.mdp.notes, note))


def read_instance(
    model: str, discount: str | None, criterion: str | None, outcome: str | None
) -> MDP | Problem:
    if discount is not None:
        numbers.exact(discount, "--discount")
    path = Path(model)
    if not model.startswith("gym:") and (path.is_file() or model not in NAMED):
        if not path.exists():
            near = difflib.get_close_matches(model, NAMED, n=1)
            cure = f"Did you mean {near[0]}?" if near else MODEL_HELP
            raise InvalidModel(f"There is no file or built-in model {quoted(model)}. {cure}")
        return files.load(path, discount, criterion=criterion, outcome=outcome)
    if outcome is not None:
        raise InvalidModel("--outcome chooses among the models of a CSV file. Leave it out here.")
    if model in NAMED:
        return NAMED[model](discount=discount, criterion=criterion)
    return gym.from_gymnasium(model.removeprefix("gym:"), discount, criterion=criterion)
