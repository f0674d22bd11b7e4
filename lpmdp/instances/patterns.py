"""How fresh numbers are drawn, so that edge cases are common. Each list of styles has the simplest first."""

import math

import numpy as np

from lpmdp.instances.sources import Source
from lpmdp.numerics.arrays import Floats

Shape = tuple[int, ...]


def size(source: Source, low: int, high: int) -> int:
    """Mostly small, since small instances are quick and tight, but seldom 1, where little can go wrong."""
    if low == 1 < high and source.integer(0, 9) > 0:
        low = 2
    count = source.integer(low, high)
    return count if source.flag(0.4) else source.integer(low, count)


def number(source: Source, low: float, high: float) -> float:
    return source.choice((low, high)) if source.flag(0.1) else source.real(low, high)


def magnitude(source: Source, low: float, high: float) -> float:
    """A positive number whose logarithm is mostly near the middle of its range."""
    share = (source.real(0, 1) + source.real(0, 1)) / 2 if source.flag(0.7) else number(source, 0, 1)
    return low * math.exp(share * math.log(high / low))


def discount(source: Source, low: float, high: float) -> float:
    style = source.choice(("usual", "usual", "any", "any", "any", "long", "edge"))
    usual = [gamma for gamma in (0.5, 0.9, 0.75, 0.95, 0.99) if low <= gamma <= high]
    if style == "usual" and usual:
        return source.choice(usual)
    if style == "long":
        return 1 - magnitude(source, 1 - high, 1 - low)
    return source.choice((low, high)) if style == "edge" else source.real(low, high)


def table(source: Source, shape: Shape, low: float, high: float) -> Floats:
    style = source.choice(("ends", "ends", "ties", "lone", "any", "any", "any", "any", "near ties", "by row"))
    if style == "ends":
        return np.where(source.integers(shape, 0, 1), high, low)
    if style == "ties":
        return low + (high - low) * source.integers(shape, 0, 4) / 4
    if style == "lone":
        cells = math.prod(shape)
        return np.where(np.arange(cells) == source.integer(0, cells), high, low).reshape(shape)
    if style == "near ties":
        gaps = source.choice((1e-3, 1e-6)) * source.reals(shape, 0, 1)
        return high - (high - low) * (source.integers(shape, 0, 1) / 2 + gaps)
    if style == "by row":
        return source.reals((shape[0],) + (1,) * (len(shape) - 1), low, high) * np.ones(shape)
    return source.reals(shape, low, high)


def flags(source: Source, shape: Shape) -> Floats:
    """Mostly all 0."""
    return (source.integers(shape, 0, 2) == 2) * 1.0 if source.flag(0.15) else np.zeros(shape)


def points(source: Source, shape: Shape) -> Floats:
    """Rows with all their mass in one place."""
    return (source.integers(shape[:-1], 0, shape[-1] - 1)[..., None] == np.arange(shape[-1])) * 1.0


def rows(source: Source, shape: Shape) -> Floats:
    """Weights of distributions along the last axis."""
    style = source.choice(("points", "points", "halves", "sparse", "sparse", "dense", "dense", "rare"))
    if style == "dense":
        return 0.01 + source.reals(shape, 0, 1) ** 2
    weights = points(source, shape)
    if style == "halves":
        return weights + points(source, shape)
    if style == "sparse":
        return weights / 4 + np.maximum(source.reals(shape, -1, 1), 0)
    if style == "rare":
        return weights + source.choice((1e-2, 1e-4)) * points(source, shape)
    return weights


def policy(source: Source, shape: Shape, least: float) -> Floats:
    """Positive weights, no further apart than ``least`` is from 1."""
    style = source.choice(("uniform", "mild", "mild", "skewed", "skewed", "nearly sure"))
    if style == "uniform":
        return np.ones(shape)
    if style == "nearly sure":
        return np.maximum(points(source, shape), least ** source.real(0.3, 1))
    return (least if style == "skewed" else max(least, 0.1)) ** source.reals(shape, 0, 1)


def transitions(source: Source, shape: Shape) -> Floats:
    """Weights [S, A, S], often with a structure that solvers stumble on."""
    weights, S = rows(source, shape), shape[0]
    stay = np.eye(S)[:, None, :]
    style = source.choice(("free",) * 6 + ("absorbing", "unreachable", "cycle", "chain", "islands", "twins"))
    if style == "absorbing":
        weights[-1] = stay[-1]
    elif style == "unreachable":
        weights[:, :, 0] += weights[:, :, -1]
        weights[:, :, -1] = S == 1
    elif style == "cycle":
        moved = source.choice((1, shape[1]))
        weights[:, :moved] = np.roll(stay, 1, axis=2)
    elif style == "chain":
        weights[:] = stay[np.maximum(np.arange(S) - 1, 0)]
        weights[:, -1:] = source.real(0, 2) * weights[:, -1:] + stay[np.minimum(np.arange(S) + 1, S - 1)]
    elif style == "islands":
        side = np.arange(S) < S // 2
        weights *= (side[:, None] == side)[:, None, :]
        weights += stay * ~weights.any(axis=2, keepdims=True)
    elif style == "twins":
        weights[:, -1] = weights[:, 0]
    return weights


def start(source: Source, shape: Shape) -> Floats:
    style = source.choice(("first", "uniform", "any"))
    if style == "any":
        return rows(source, shape)
    return np.ones(shape) if style == "uniform" else (np.arange(shape[0]) == 0) * 1.0
