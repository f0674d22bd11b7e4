"""Fuzzes the Cassandra reader: ``python -m tests.formats.fuzzing MINUTES [FIRST_SEED]``.

Each seed writes a random file while filling dense tables of fractions the slow way, and the reader must agree
with those. Mangled copies of the file must give a model or InvalidModel.
"""

import random
import re
import sys
import time
import warnings
from fractions import Fraction

import numpy as np

import lpmdp
from lpmdp.formats.cassandra.reader import read
from lpmdp.formats.objective import Objective

TYPED = """
    * : - + . T O R T: R: O: # uniform identity reset start start: include exclude cost values: states:
    actions: observations: discount: 0 1 2 -1 -0 0.5 0.333 1/3 1/0 0/1 nan inf 1e308 -1e308 1e999 1e-999
    1e-320 0e999 1e-99999999999 99999999999 30000 ² ٣ 1_0 0x1 , ; " % ( ) [ ] { } null
"""
ODD_WORDS = [
    *TYPED.split(),
    *("9" * 5000, "0." + "3" * 5000, "\0", "\x1b[2J", "\u2028", "\ufeff", "\n", "\r", "\t", " ", ""),
]


def mangled(text, rng):
    pieces = re.findall(r"[\w.]+|[\s\S]", text)
    for _ in range(rng.choice([1, 1, 1, 2, 5])):
        i, j = rng.randrange(len(pieces)), rng.randrange(len(pieces))
        odd = rng.choice(ODD_WORDS)
        cut, new = rng.choice(
            [
                (1, []),
                (1, [odd]),
                (1, [odd]),
                (0, [odd, " "]),
                (1, [pieces[j]]),
                (0, pieces[j : j + 20]),
                (20, []),
            ]
            + [(len(pieces), [])] * (rng.random() < 0.2)
        )
        pieces[i : i + cut] = new
        pieces = pieces or [""]
    return "".join(pieces)


class RandomFile:
    def __init__(self, rng):
        self.rng = rng
        self.is_pomdp, self.costs = rng.random() < 0.6, rng.random() < 0.3
        S, A, Z = rng.randint(1, 4), rng.randint(1, 3), rng.randint(1, 3) if self.is_pomdp else 1
        self.sizes = {"s": S, "a": A, "o": Z}
        self.named = {axis: rng.random() < 0.5 for axis in "sao"}
        self.lines = ["discount: 0.75", f"values : {'cost' if self.costs else 'reward'}"]
        for key in ("states", "actions", "observations")[: 2 + self.is_pomdp]:
            names = " ".join(f"{key[0]}-{i}" for i in range(self.sizes[key[0]]))
            self.lines.append(f"{key}: {names if self.named[key[0]] else self.sizes[key[0]]}")
        rng.shuffle(self.lines)
        self.start = self.write_start(S)
        self.T = self.write_table("T", "ass")
        self.seen = self.write_table("O", "aso") if self.is_pomdp else np.ones((A, S, 1), object)
        self.R = self.write_table("R", "asso")
        self.text = "".join(line + rng.choice(["\n", "\n\n", " # T: 1\n", " "]) for line in self.lines)

    def word(self, axis, i):
        return f"{axis}-{i}" if self.named[axis] and self.rng.random() < 0.7 else str(i)

    def distribution(self, size):
        draws = self.rng.choices(range(size), k=4)
        return np.array([Fraction(draws.count(i), 4) for i in range(size)])

    def write_start(self, S):
        form = self.rng.choice(["none", "uniform", "vector", "one", "include", "exclude"])
        some = self.rng.sample(range(S), 1 if form == "one" else self.rng.randint(1, S))
        chosen, listed = np.isin(range(S), some), " ".join(self.word("s", x) for x in some)
        if form == "vector":
            start = self.distribution(S)
            self.lines.append("start:\n" + " ".join(str(float(p)) for p in start))
            return start
        if form in ("one", "include"):
            self.lines.append(f"start{' include' * (form == 'include')}: {listed}")
        elif form == "exclude" and len(some) < S:
            self.lines.append(f"start exclude: {listed}")
            chosen = ~chosen
        else:
            self.lines.append("start: uniform" * (form == "uniform"))
            chosen[:] = True
        return np.array([Fraction(int(c), int(chosen.sum())) for c in chosen])

    def write_table(self, kind, axes):
        rng, table = self.rng, np.zeros([self.sizes[axis] for axis in axes], object)

        def write(index, values, body=None):
            table[tuple(slice(None) if i is None else i for i in index)] = values
            place = [("*" if i is None else self.word(axis, i)) for axis, i in zip(axes, index, strict=False)]
            body = body or " ".join(
                str(x if "/" in str(x) and x.denominator % 2 else float(x)) for x in np.ravel(values)
            )
            self.lines.append(rng.choice([":", " : "]).join([kind, *place]) + rng.choice(" \n") + body)

        for _ in range(rng.randint(0, 8)):
            depth = rng.randint(
                2 if kind == "R" and self.is_pomdp else 1, 3 + (kind == "R" and self.is_pomdp)
            )
            index = [rng.choice([None, rng.randrange(n), rng.randrange(n)]) for n in table.shape[:depth]]
            left, keyword = table.shape[depth:], rng.random() < 0.5 and kind != "R" and depth < 3
            if keyword and kind == "T" and rng.random() < 0.6:
                write(
                    index,
                    *((np.eye(left[0], dtype=int).astype(object), "identity"), (self.start, "reset"))[
                        depth - 1
                    ],
                )
            elif keyword:
                write(index, Fraction(1, left[-1]), "uniform")
            else:
                values = [Fraction(rng.randint(-8 * (kind == "R"), 2), 4) for _ in np.ndindex(left)]
                write(index, np.array(values).reshape(left)[()])
        for a, x in np.ndindex(table.shape[:2]) if kind != "R" else ():
            others = sum(table[a, x, 1:])
            if others + table[a, x, 0] == 1:
                continue
            if others <= 1:
                write([a, x, 0], 1 - others, str(Fraction(1 - others)))
            else:
                write([a, x], self.distribution(table.shape[2]))
        return table


def check(seed, mutants=10):
    rng = random.Random(seed)
    file = RandomFile(rng)
    mdp = read(file.text).model(Objective())
    rewards = (file.T[..., None] * file.seen[:, None] * file.R).sum(axis=(2, 3)).T * (-1 if file.costs else 1)
    rows = file.T.transpose(1, 0, 2).reshape(-1, mdp.n_states)
    assert list(mdp.exact.transitions) == [{y: p for y, p in enumerate(row) if p} for row in rows]
    assert list(mdp.exact.rewards) == list(rewards.ravel())
    assert list(mdp.exact.initial) == list(file.start)
    assert np.allclose(mdp.to_arrays()[0].ravel(), rows.astype(float).ravel(), rtol=1e-14, atol=0)
    assert np.allclose(mdp.rewards, rewards.astype(float).ravel(), rtol=0, atol=1e-14)
    for _ in range(mutants):
        try:
            mdp = read(mangled(file.text, rng)).model(Objective())
        except lpmdp.InvalidModel as error:
            assert str(error).isprintable()
        else:
            assert mdp.n_pairs > 1000 or all(sum(row.values()) == 1 for row in mdp.exact.transitions)


if __name__ == "__main__":
    warnings.simplefilter("error")
    end, first = time.monotonic() + 60 * float(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0
    seed = failures = 0
    while time.monotonic() < end:
        try:
            check(first + seed)
        except Exception as error:
            failures += 1
            print(f"seed {first + seed}: {error!r:.200}", flush=True)
        seed += 1
    print(f"{seed:,} files and {10 * seed:,} mangled copies: {failures} failures")
    sys.exit(failures > 0)
