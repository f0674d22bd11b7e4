"""Has stormpy build the model of a file, in rationals wherever Storm can."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lpmdp.errors import InvalidModel, require
from lpmdp.formats import limits
from lpmdp.formats.listing import some
from lpmdp.formats.text import decoded, lines
from lpmdp.model.checks import printable

MAX_STATES = 1_000_000  # that a PRISM or JANI model may reach
_KINDS = ("MDP", "DTMC", "POMDP")
_STATE_REWARDS, _TRANSITION_REWARDS = (".state.rew", ".srew"), (".trans.rew", ".trew")


@contextmanager
def session() -> Iterator[tuple[Any, Path]]:
    """stormpy and a scratch folder. Storm's log is off, since it goes to standard output."""
    stormpy = require("stormpy", "storm")
    log = stormpy.developer
    level = log.get_log_level()
    log.set_log_level(log.LogLevel.OFF)
    with tempfile.TemporaryDirectory() as folder:
        try:
            yield stormpy, Path(folder)
        except (RuntimeError, stormpy.exceptions.StormError) as error:
            told = " ".join(str(error).replace(f"{folder}/", "").split())
            raise InvalidModel(f"Storm cannot read this. {printable(told[:500])}") from None
        finally:
            log.set_log_level(level)


def _tidy_copy(path: Path, folder: Path) -> Path:
    """Storm's parsers stumble on a byte-order mark, on carriage returns and on stray spaces."""
    copy = folder / path.name
    rows = [" ".join(line.split()) for line in lines(decoded(path.read_bytes()))]
    copy.write_bytes(("\n".join(rows).rstrip() + "\n").encode())
    return copy


def check_kind(model: Any) -> None:
    if (kind := model.model_type.name) not in _KINDS:
        raise InvalidModel(f"The model's type is {kind}, and lpmdp reads these types: {', '.join(_KINDS)}.")


def from_program(stormpy: Any, folder: Path, path: Path, constants: Any, condition: str | None) -> Any:
    """A PRISM or JANI model, and ``condition`` as a formula that can be evaluated on its states."""
    copy = _tidy_copy(path, folder)
    if path.suffix.lower() == ".jani":
        program = stormpy.parse_jani_model(copy, property_filter=[])[0]
    else:
        program = stormpy.parse_prism_program(copy, prism_compatibility=True, simplify=False)
    check_kind(program)
    if isinstance(constants, Mapping):
        texts = {name: str(x).lower() if isinstance(x, bool) else x for name, x in constants.items()}
        constants = ",".join(f"{name}={text}" for name, text in texts.items())
    if constants:
        program = stormpy.instantiate_constants(program, constants)[0]
    if unset := [constant.name for constant in program.constants if not constant.defined]:
        raise InvalidModel(
            f"These constants have no value: {some(unset)}. Give them as --constants {unset[0]}=2, or "
            f"constants={{{unset[0]!r}: 2}} in Python."
        )
    program = program.substitute_constants()
    _check_state_space(stormpy, program)
    formula = None if condition is None else stormpy.parse_property(condition, program)
    options = stormpy.BuilderOptions(formula and [formula], build_full=True)
    options.set_build_choice_origins(False)
    options.set_exploration_checks()
    return stormpy.build_model[stormpy.Rational](program, options=options), formula


def _check_state_space(stormpy: Any, program: Any) -> None:
    """A few lines can describe any number of states. Only Storm's builder in floats can stop part way."""
    tools = stormpy.developer
    exploration = tools.ExplicitModelBuilderOptions[float]()
    exploration.exploration_state_limit = MAX_STATES + 1
    description = tools.SymbolicModelDescription(program)
    builder = tools.make_explicit_model_builder[float](
        description, stormpy.BuilderOptions(), exploration_options=exploration
    )
    if (model := builder.build()).nr_states > MAX_STATES:
        raise InvalidModel(
            f"The model reaches more states than the limit of {MAX_STATES:,}. Lower its constants."
        )
    limits.check_expansion(model.nr_transitions, "The model")


def from_drn(stormpy: Any, folder: Path, path: Path) -> Any:
    copy = _tidy_copy(path, folder)
    text = copy.read_text("utf-8")
    for what, count in re.findall(r"@nr_(states|choices)\s+([0-9]{1,100})", text):
        limits.check_declared(int(count), what, text.count("\n"))
    options = stormpy.io.DirectEncodingParserOptions()
    options.build_choice_labeling = "@nr_choices" in text
    return stormpy.build_model_from_drn[stormpy.Rational](copy, options=options)


def from_explicit(stormpy: Any, folder: Path, path: Path, rewards: Any) -> Any:
    """The labels are in the .lab file of the same name, and by default the rewards are beside it too."""
    endings = _STATE_REWARDS + _TRANSITION_REWARDS
    beside = sorted(x for x in path.parent.iterdir() if x.name.startswith(f"{path.stem}."))
    paid = [x for x in beside if x.name.endswith(endings)] if rewards is None else [Path(rewards)]
    if len(paid) != 1 or not paid[0].name.endswith(endings):
        raise InvalidModel(
            "Name the file of rewards with --rewards, or rewards= in Python. It ends in "
            f"{', '.join(endings)}."
        )
    if not (labels := path.with_suffix(".lab")).exists():
        raise InvalidModel(
            f"Storm's explicit format needs the labels in {printable(labels.name)}, beside it."
        )
    copies = [_tidy_copy(file, folder) for file in (path, labels, paid[0])]
    transitions = copies[0].read_text("utf-8")
    for file in (copies[0], copies[2]):
        indices = re.findall(r"([0-9]{1,100}) ", file.read_text("utf-8"))  # all but the last number of a line
        limits.check_declared(max(map(int, indices), default=0), "states", transitions.count("\n"))
    kind = "state_rewards" if paid[0].name.endswith(_STATE_REWARDS) else "transition_rewards"
    return stormpy.build_model_from_explicit(*copies[:2], **{kind: copies[2]})
