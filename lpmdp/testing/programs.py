"""Tests a program in any language, through a file and a command."""

import json
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lpmdp.formats import course
from lpmdp.formats.documents import to_document
from lpmdp.instances.cases import model_of
from lpmdp.model.checks import check_choice
from lpmdp.testing.contract import InvalidDeclaration

FORMATS = ("json", "course")


class ProgramFailed(Exception):
    """The program ended with an error, or printed what is not an answer."""


@dataclass(frozen=True)
class ExternalSolver:
    """A solver that writes its instance to a file, runs a command, and reads the answer that it prints."""

    words: tuple[str, ...]
    format: str
    folder: Path

    @property
    def __name__(self) -> str:
        return shlex.join(self.words)

    def __call__(self, instance: Any, policy: Any = None, *, seed: int = 0) -> dict[str, Any]:
        is_json = self.format == "json"
        with tempfile.TemporaryDirectory() as scratch:
            model, actions = (
                Path(scratch, name + (".json" if is_json else ".txt")) for name in ("model", "policy")
            )
            model.write_text(
                json.dumps(to_document(instance)) if is_json else course.written(model_of(instance)), "utf-8"
            )
            if policy is not None:
                actions.write_text(
                    json.dumps(policy.tolist()) if is_json else _listed_actions(policy), "utf-8"
                )
            words = [
                word.replace("{}", str(model)).replace("{policy}", str(actions)).replace("{seed}", str(seed))
                for word in self.words
            ]
            done = subprocess.run(
                words,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
            )
        if done.returncode:
            raise ProgramFailed(f"The exit status is {done.returncode}.\n{done.stderr[-1500:].rstrip()}")
        try:
            return _read_json(done.stdout) if is_json else _read_lines(done.stdout)
        except ValueError:
            wanted = "one JSON object" if is_json else "a line with the value and the action of each state"
            raise ProgramFailed(f"The output must be {wanted}, and begins:\n{done.stdout[:300]}") from None


def program(command: str | Sequence[str], format: str = "json") -> ExternalSolver:
    """A solver for ``check_solver`` that runs a command, without a shell, in the current folder.

    Args:
        command: ``{}`` stands for the file of the instance, ``{policy}`` for that of a policy to evaluate,
            and ``{seed}`` for the seed of a solver that samples.
        format: with "json" the file is what ``lpmdp.save`` writes, and the program prints an object with the
            fields of ``Answer``. With "course" the file has lines such as ``numStates 2``, and the program
            prints a value and an action for each state.
    """
    try:
        words = tuple(shlex.split(command) if isinstance(command, str) else map(str, command))
    except ValueError:
        raise InvalidDeclaration("The command has an open quote or a last backslash. Complete it.") from None
    check_choice(format, "format", FORMATS, InvalidDeclaration)
    if not any("{}" in word for word in words):
        raise InvalidDeclaration(
            "The command has no {} for the model's file, as in: python planner.py --mdp {}."
        )
    return ExternalSolver(words, format, Path.cwd())


def _listed_actions(policy: Any) -> str:
    if policy.max(axis=-1).min() < 1:
        raise ProgramFailed("The course format holds only deterministic policies.")
    return "".join(f"{action}\n" for action in policy.argmax(axis=-1))


def _read_json(text: str) -> dict[str, Any]:
    if not isinstance(answer := json.loads(text), dict):
        raise ValueError
    return answer


def _read_lines(text: str) -> dict[str, Any]:
    rows = np.array([line.split() for line in text.splitlines() if line.strip()], float)
    if rows.ndim != 2 or rows.shape[1] > 2:
        raise ValueError
    return dict(zip(("values", "policy"), rows.T, strict=False))
