"""The marimo notebooks that ``lpmdp lessons`` opens, and what they share."""

from lpmdp.lessons.display import choice, controls, panels, show, slider
from lpmdp.lessons.exercises import Feedback, check
from lpmdp.lessons.models import bandit, drifting_problem, machine

__all__ = [
    "Feedback",
    "bandit",
    "check",
    "choice",
    "controls",
    "drifting_problem",
    "machine",
    "panels",
    "show",
    "slider",
]
