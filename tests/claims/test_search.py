import itertools
import json
import threading

import pytest

import lpmdp
from benchmarks import false_conjectures
from benchmarks.conjectures import TIGHT, step_gain, value_span
from lpmdp import at_most, claim, falsify, families
from lpmdp.claims.search import episodes
from lpmdp.claims.search import falsify as search
from lpmdp.claims.search.result import Report
from lpmdp.claims.search.verify import verify
from lpmdp.instances.cases import model_of
from lpmdp.reporting.verdicts import to_json


def cut(tight):
    return tight.altered(right=lambda bound: 0.95 * bound)


def facts(*results):
    return json.dumps([to_json(Report(results, 0))["claims"], [result.pairs for result in results]])


@pytest.mark.parametrize("tight", TIGHT, ids=lambda tight: tight.id)
def test_a_tight_bound_cut_by_five_percent_falls(tight):
    found = falsify(cut(tight), trials=8000, jobs=1).counterexample
    assert model_of(found.instance).n_states <= 3
    again = tight(found.instance, **found.parameters)
    assert again.left > 0.95 * again.right and again


def test_a_counterexample_shrinks_to_round_numbers():
    mdp = falsify(cut(value_span), trials=500, seed=3, jobs=1).counterexample.instance
    P, r = mdp.to_arrays()
    assert (
        P.shape == (2, 1, 2)
        and set(P.flat) == {0, 1}
        and set(r.flat) <= {-1, 0, 1}
        and mdp.discount in (0, 0.5)
    )


def test_a_survivor_reports_its_trials_and_its_tightest_instance():
    result = falsify(step_gain, trials=400, jobs=1)
    assert (result.verdict, result.trials) == ("held", 400) and 0.95 < result.tightness <= 1
    assert step_gain(result.tightest.instance).left == result.tightest.left


def test_ascent_finds_what_sampling_misses():
    needle = false_conjectures.needle
    assert needle.check(instances=1000).verdict == "held"
    assert falsify(needle, trials=6000, jobs=1).verdict == "refuted"


def test_dropping_an_assumption_shows_that_it_is_needed():
    @claim(over=families.mdps(rewards=(0, 1), deterministic=True))
    def bounded(mdp):
        return at_most(lpmdp.solve(lpmdp.LP(mdp)).values, 1 / (1 - mdp.discount))

    assert falsify(bounded.without("deterministic"), trials=200, jobs=1).verdict == "held"
    assert falsify(bounded.without("rewards"), trials=200, jobs=1).verdict == "refuted"
    with pytest.raises(lpmdp.InvalidProblem, match="deterministic"):
        bounded.without("ergodic")


def test_results_do_not_depend_on_the_workers(monkeypatch):
    monkeypatch.setattr(search, "_TURNS", (0.2, 0.5))

    @claim(over=families.mdps(parameters={"x": (0, 1)}))
    def seldom(mdp, x):
        return at_most(1.0 + (0.4 < x < 0.401), 1.5)

    for one, trials in ((value_span, 1200), (seldom, 3000)):
        assert facts(falsify(one, trials=trials, jobs=1)) == facts(falsify(one, trials=trials, jobs=2))
    claims = [value_span, cut(value_span)]
    assert facts(*verify(claims, instances=50, jobs=1)) == facts(*verify(claims, instances=50, jobs=2))


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
def test_a_sweep_and_a_search_run_on_a_dask_cluster():
    distributed = pytest.importorskip("distributed")
    claims = [value_span, cut(value_span)]
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **options) as cluster:
        swept = verify(claims, instances=50, scheduler=cluster.scheduler_address)
        searched = falsify(value_span, trials=300, scheduler=cluster.scheduler_address)
        assert sum(worker.state.executed_count for worker in cluster.workers.values()) >= 5
    assert facts(*swept) == facts(*verify(claims, instances=50, jobs=1))
    assert facts(searched) == facts(falsify(value_span, trials=300, jobs=1))


def test_a_claim_that_cannot_be_sent_runs_here_unless_workers_were_asked_for():
    lock = threading.Lock()
    locked = claim(over=families.mdps())(lambda mdp: at_most(lock.locked(), 1))
    assert verify([locked], instances=60)[0].verdict == "held"
    with pytest.raises(lpmdp.InvalidProblem, match="cannot be sent"):
        verify([locked], instances=60, jobs=2)


def interrupted_at(call):
    calls = itertools.count(1)

    def sides(mdp):
        if next(calls) == call:
            raise KeyboardInterrupt
        return value_span(mdp)

    return claim(over=families.mdps())(sides), calls


def test_an_interrupted_search_resumes_to_the_same_result(tmp_path, monkeypatch):
    monkeypatch.setattr(episodes, "_LENGTH", 40)
    monkeypatch.setattr(search, "_TURNS", (1e-9, 1e-9))
    path, (stopping, calls) = tmp_path / "state", interrupted_at(70)
    with pytest.raises(KeyboardInterrupt):
        falsify(stopping, trials=100, jobs=1, checkpoint=path)
    resumed = falsify(stopping, trials=100, jobs=1, checkpoint=path)
    assert next(calls) < 110  # what was done is not done again
    assert facts(resumed) == facts(falsify(stopping, trials=100, jobs=1))
    with pytest.raises(lpmdp.InvalidProblem, match="another run"):
        falsify(stopping, trials=100, seed=1, jobs=1, checkpoint=path)


def test_an_interrupted_sweep_resumes_to_the_same_result(tmp_path):
    path, (stopping, calls) = tmp_path / "state", interrupted_at(60)
    with pytest.raises(KeyboardInterrupt):
        verify([stopping], instances=100, jobs=1, checkpoint=path)
    resumed = verify([stopping], instances=100, jobs=1, checkpoint=path)
    assert next(calls) < 130 and facts(*resumed) == facts(*verify([stopping], instances=100, jobs=1))


def test_a_file_that_is_no_checkpoint_is_left_alone(tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("my notes")
    with pytest.raises(lpmdp.InvalidProblem, match="not a checkpoint"):
        falsify(value_span, trials=5, checkpoint=path)
    assert path.read_text() == "my notes"


@pytest.mark.parametrize(
    "false",
    [
        false_conjectures.howard_needs_four_steps,
        false_conjectures.off_policy_td_is_near_the_projection,
        false_conjectures.optimal_at_two_discounts_is_optimal_between,
    ],
    ids=lambda false: false.id,
)
def test_claims_about_counts_and_choices_fall(false):
    assert falsify(false, trials=20_000, jobs=1).certified


def test_verify_searches_a_users_claim_and_says_what_it_covered():
    assert lpmdp.verify_claim(false_conjectures.needle).verdict == "refuted"
    result = lpmdp.verify_claim(value_span, instances=100)
    assert result.coverage.ranges["states"] == [1, 6] and result.coverage.kinds.total() == 100
    assert "Covered: states 1 to 6, actions 1 to 3, discount 0 to" in result._repr_html_()
