"""Imports on first use, for modules that load numba."""

from functools import cache
from importlib import import_module

loaded = cache(import_module)  # an import statement in each call would show in the time of a small solve
