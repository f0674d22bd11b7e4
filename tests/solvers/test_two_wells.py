"""Average-reward REPS on a walk between two wells, whose bias is far too large for floats to check."""

import numpy as np
from flint import arb, ctx
from scipy.special import logsumexp

import lpmdp

STATES, ETA = 200, 0.125


def by_shooting(up, down, rewards):
    """log μ up to a constant, from detailed balance. V's first rise decides the rest, and is bisected."""

    def scores(x, before, after):
        return [ETA * (rewards[x][a] + up[x][a] * after - down[x][a] * before) for a in (0, 1)]

    def flow(logs, chances):
        top = max(logs, key=arb.mid)
        parts = [chance * (log - top).mid().exp() for log, chance in zip(logs, chances, strict=True)]
        return (top + sum(parts).log()).mid(), [part / sum(parts) for part in parts]

    def shoot(rise):
        logs = [scores(0, 0, rise)]
        for x in range(1, STATES - 1):
            wanted, before, step = flow(logs[-1], up[x - 1])[0], rise, arb(1)
            while abs(step) > 1e-60 * (1 + abs(rise)):  # Newton's method, on a convex and rising function
                found, shares = flow(scores(x, before, rise), down[x])
                step = ((found - wanted) / (ETA * np.dot(shares, up[x]))).mid()
                rise = (rise - step).mid()
            logs.append(scores(x, before, rise))
        logs.append(scores(STATES - 1, rise, 0))
        return flow(logs[-1], down[-1])[0] - flow(logs[-2], up[-2])[0], logs

    low, high = arb(-1000), arb(1000)
    for _ in range(160):
        miss, logs = shoot(middle := ((low + high) / 2).mid())
        low, high = (middle, high) if miss > 0 else (low, middle)
    assert abs(miss) < 1e-12
    return np.array(logs, float)


def test_every_state_agrees_with_detailed_balance_in_eighty_digits():
    states = np.arange(STATES)
    rising = np.where(states < 90, 0.25, 0.75)[:, None] + [-0.03125, 0.03125]
    P = np.zeros((STATES, 2, STATES))
    P[states, :, (states + 1).clip(max=STATES - 1)] += rising
    P[states, :, (states - 1).clip(0)] += 1 - rising
    rewards = 10.0 * (states < STATES // 2)[:, None] - [0, 0.125]
    mdp = lpmdp.MDP(P, rewards, criterion="average")
    solution = lpmdp.solve(lpmdp.REPS(mdp, eta=ETA, ref_occupancy=np.full((STATES, 2), 0.5 / STATES)))
    assert np.ptp(solution.values) > 1e16

    moves = rising * (states < STATES - 1)[:, None], (1 - rising) * (states > 0)[:, None], rewards
    with ctx.workprec(266):
        expected = by_shooting(*(np.frompyfunc(arb, 1, 1)(numbers) for numbers in moves))
    found = solution.log_occupancy.reshape(STATES, 2)
    np.testing.assert_allclose(found, expected - logsumexp(expected), rtol=1e-8, atol=1e-8)
