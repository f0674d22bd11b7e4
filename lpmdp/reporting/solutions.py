"""A solution on the terminal, as JSON and as CSV. Costs keep the user's sign."""

import csv
import io
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.console import Group
from rich.table import Table

from lpmdp.certify.intervals import Bound, Interval
from lpmdp.formats.numbers import finite_or_none
from lpmdp.model.mdp import MDP
from lpmdp.model.solution import Solution
from lpmdp.numerics.arrays import Floats
from lpmdp.reporting.text import action_names, csv_cell, facts_table, state_names, terminal

if TYPE_CHECKING:
    from lpmdp.certify.solution import Certificate

FORMAT = 1
_ACTIONS_SHOWN = 4


def _signed(mdp: MDP, amount: Any) -> Any:
    return 0 - amount if mdp.costs else 0 + amount  # adding 0 turns −0 into 0


def _signed_interval(mdp: MDP, lower: Bound, upper: Bound) -> Interval:
    return Interval(-upper, -lower) if mdp.costs else Interval(lower, upper)


def _certified(certificate: "Certificate") -> str:
    return repr(_signed_interval(certificate.problem.mdp, certificate.lower, certificate.upper))


def _start_value(solution: Solution) -> float | None:
    """⟨ν₀, V⟩, which is the objective without any factor 1−γ. A gain has none."""
    mdp = solution.problem.mdp
    if mdp.flow.has_gain:
        return None
    return float(_signed(mdp, solution.objective) / (1 - mdp.discount if mdp.flow.is_distribution else 1))


def _by_state(solution: Solution) -> dict[str, Floats]:
    mdp = solution.problem.mdp
    if solution.gains is None:
        return {"cost-to-go" if mdp.costs else "value": _signed(mdp, solution.state_values)}
    return {"gain": _signed(mdp, solution.gains), "bias": _signed(mdp, solution.state_values)}


def meaning(mdp: MDP) -> str:
    """What the objective of the model's LP is."""
    amount = "cost" if mdp.costs else "reward"
    if mdp.flow.has_gain:
        return f"{amount} per step"
    return f"(1−γ) × discounted {amount}" if mdp.flow.is_distribution else f"expected total {amount}"


def summary(solution: Solution, certificate: "Certificate | None" = None, max_states: int = 20) -> Group:
    """The problem, how its model was read, the optimum, and the first states."""
    mdp = solution.problem.mdp
    heading = [terminal(repr(solution.problem), "bold"), *(terminal(note, "dim") for note in mdp.notes)]
    shown = min(mdp.n_states, max_states)
    rest = f"… and {mdp.n_states - shown:,} more states. Use --states, --json or --csv."
    states = ["", _state_table(solution, shown), *[terminal(rest, "dim")] * (shown < mdp.n_states)]
    if mdp.flow.steps:
        states.append(terminal("This is the first step. --json and --csv give every step.", "dim"))
    return Group(*heading, "", _figures(solution, certificate), *(states if shown else ()))


def _figures(solution: Solution, certificate: "Certificate | None") -> Table:
    mdp, start_value = solution.problem.mdp, _start_value(solution)
    penalised = "" if solution.problem.is_linear else ", with the penalties"
    rows = {"Objective": f"{_signed(mdp, solution.objective):.12g}  ({meaning(mdp)}{penalised})"}
    if start_value is not None and mdp.flow.is_distribution:
        rows["From the start"] = f"{start_value:.12g}  (objective ÷ (1−γ))"
    rows["Bounds"] = "[{}, {}]".format(*map(float, _signed_interval(mdp, *solution.bounds)))
    if certificate is not None:
        rows["Certified"] = _certified(certificate)
        if dependent := list(certificate.dependent_features):
            rows["Assuming"] = f"that features {dependent} depend exactly on the others"
    if len(solution.shadow_prices):
        rows["Shadow prices"] = ", ".join(f"{price:.9g}" for price in solution.shadow_prices)
    return facts_table(rows | {"Method": solution.method})


def _state_table(solution: Solution, shown: int) -> Table:
    numbers = _by_state(solution)
    table = Table(box=None, pad_edge=False)
    table.add_column("state", overflow="fold")
    for name in numbers:
        table.add_column(name, justify="right", no_wrap=True)
    table.add_column("policy", overflow="fold")
    for x, state in enumerate(state_names(solution.problem.mdp)[:shown]):
        figures = [f"{column[x]:.10g}" for column in numbers.values()]
        table.add_row(terminal(state), *figures, terminal(_policy_in(solution, x)))
    return table


def _policy_in(solution: Solution, x: int) -> str:
    """The likeliest actions in a state, with their probabilities if there are several."""
    mdp = solution.problem.mdp
    pairs = slice(*mdp.pair_offsets[x : x + 2])
    chances = np.exp(solution.log_policy[pairs])
    if mdp.goal and mdp.flow.terminal[x]:
        return "(ended)"
    if np.isnan(chances).any():
        return "(not determined)"
    used = np.argsort(-chances, kind="stable")[: np.count_nonzero(chances)]
    actions = action_names(mdp)
    parts = [actions[mdp.pair_action[pairs][i]] + f" ({chances[i]:.4g})" * (len(used) > 1) for i in used]
    return ", ".join(parts[:_ACTIONS_SHOWN]) + ", …" * (len(parts) > _ACTIONS_SHOWN)


def to_json(solution: Solution, certificate: "Certificate | None" = None) -> dict[str, Any]:
    """``values`` and ``gains`` are [S]; ``policy``, ``q_values`` and ``occupancy`` are [S, A].

    Under a horizon each has a first axis of H steps.
    """
    problem, mdp = solution.problem, solution.problem.mdp
    fields: dict[str, Any] = {
        "format": FORMAT,
        "problem": type(problem).__name__,
        **{name: rate for name in ("eta", "alpha") if (rate := getattr(problem, name, np.inf)) < np.inf},
        **({"penalties": list(map(repr, problem.penalties))} if hasattr(problem, "penalty") else {}),
        "criterion": mdp.criterion,
        "discount": None if mdp.flow.has_gain else mdp.discount,
        **{name: mdp.flow.options[name] for name in ("horizon", "goal") if name in mdp.flow.options},
        "costs": mdp.costs,
        "notes": list(mdp.notes),
        "method": solution.method,
        "objective": finite_or_none(_signed(mdp, solution.objective)),
        "start_value": finite_or_none(_start_value(solution)),
        "bounds": finite_or_none(_signed_interval(mdp, *solution.bounds)),
    }
    if certificate is not None:
        fields["certified"] = _certified(certificate).strip("[]").split(", ")
        if certificate.dependent_features:
            fields["dependent_features"] = list(certificate.dependent_features)
    if solution.gains is not None:
        fields["gains"] = finite_or_none(_signed(mdp, solution.gains))
    if problem.constraints:
        fields["shadow_prices"] = finite_or_none(solution.shadow_prices)
    return fields | {
        "states": list(state_names(mdp)),
        "actions": list(action_names(mdp)),
        "values": finite_or_none(_signed(mdp, solution.values)),
        "policy": finite_or_none(solution.policy),
        "q_values": finite_or_none(_signed(mdp, solution.q_values)),
        "occupancy": finite_or_none(solution.occupancy),
    }


def to_csv(solution: Solution) -> str:
    """A row for each available pair, and under a horizon for each step."""
    mdp, flow = solution.problem.mdp, solution.problem.mdp.flow
    step, pair = np.divmod(np.arange(flow.n_pairs), mdp.n_pairs)
    states, actions = (
        np.array(list(map(csv_cell, names(mdp))), object) for names in (state_names, action_names)
    )
    columns = {
        **({"step": step} if flow.steps else {}),
        "state": states[mdp.pair_state[pair]],
        "action": actions[mdp.pair_action[pair]],
        "policy": np.exp(solution.log_policy),
        **({} if solution.gains is None else {"gain": _signed(mdp, solution.gains)[mdp.pair_state]}),
        "value": _signed(mdp, solution.state_values)[flow.pair_state],
        "q_value": _signed(mdp, solution.pair_q),
        "occupancy": np.exp(solution.log_occupancy),
    }
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(zip(*(column.tolist() for column in columns.values()), strict=True))
    return text.getvalue()
