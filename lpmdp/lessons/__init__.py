"""Six marimo notebooks, which ``lpmdp lessons`` opens, and what they share."""

from lpmdp.lessons.exercises import Feedback, check
from lpmdp.lessons.models import bandit, machine

__all__ = ["Feedback", "bandit", "check", "machine"]
