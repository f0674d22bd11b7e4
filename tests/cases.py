"""Small models with exact answers, and REPS and Q-REPS runs with reference values."""

import json
import math
from fractions import Fraction
from pathlib import Path

import numpy as np

import lpmdp

_DATA = Path(__file__).parent / "data"
SMALL = {case["name"]: case for case in json.loads((_DATA / "small-models.json").read_text())["cases"]}
RUNS = json.loads((_DATA / "reference-runs.json").read_text())

DISCOUNTED = [name for name, case in SMALL.items() if "V" in case["expected"]]
AVERAGE = [name for name, case in SMALL.items() if case["criterion"] == "average"]
WITH_REPS = [name for name, case in SMALL.items() if "reps" in case]


def floats(numbers):
    """Nested fraction strings as floats. null, an unavailable pair's Q, is −∞."""
    return np.vectorize(lambda x: -np.inf if x is None else float(Fraction(x)))(np.array(numbers, object))


def small_model(name):
    """The case's model, in exact fractions."""
    case = SMALL[name]
    return lpmdp.MDP(
        case["P"],
        case["r"],
        case["gamma"],
        case.get("initial"),
        case.get("mask"),
        criterion=case["criterion"],
    )


def small_reps(name):
    reps = SMALL[name]["reps"]
    eta = math.log(3) if reps["eta"] == "log(3)" else float(reps["eta"])
    return lpmdp.REPS(small_model(name), eta=eta, ref_occupancy=floats(reps["mu_ref"]))


def one_step():
    run = RUNS["one_step"]
    mdp = lpmdp.MDP(run["P"], run["r"], run["discount"], run["initial"])
    return lpmdp.QREPS(mdp, eta=run["eta"], alpha=run["alpha"])


def factored_counterexample():
    run = RUNS["factored_counterexample"]
    mdp = lpmdp.features.factored_mdp(
        run["features"], run["M"], run["theta_r"], discount=run["discount"], initial=run["initial"]
    )
    return lpmdp.QREPS(mdp, run["eta"], run["alpha"], features=run["features"], ref_policy=run["ref_policy"])


def lazy_counterexample():
    run = RUNS["lazy_counterexample"]
    mdp = lpmdp.MDP(run["P"], run["r"], run["discount"])
    return lpmdp.QREPS(mdp, run["eta"], run["alpha"], ref_policy=run["ref_policy"])


def rare_states():
    run = RUNS["rare_states"]
    return lpmdp.QREPS(
        lpmdp.models.riverswim(run["states"], discount=run["discount"]), run["eta"], run["alpha"]
    )
