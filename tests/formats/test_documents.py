import json
import os
import random
import stat
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import lpmdp
from lpmdp.formats import archives
from lpmdp.formats.documents import from_document, to_document
from lpmdp.formats.files import write_atomically
from lpmdp.model.convex import Convex
from lpmdp.numerics.arrays import dense
from tests.formats.fuzzing import mangled
from tests.formats.samples import MACHINE, assert_same_model, load_text

LABELS = ["[red]x", "=1+1", 'a"\\\n', "東", "", "\ud800"]


def random_model(rng):
    S, A = rng.integers(1, 7), rng.integers(1, 4)
    weights = rng.integers(0, 4, (S, A, S)) + np.eye(S, dtype=int)[:, None]
    P = weights / weights.sum(axis=2, keepdims=True)
    r = rng.normal(size=(S, A, S)[: rng.integers(2, 4)]) * 10.0 ** rng.integers(-9, 9)
    if rng.random() < 0.4:
        P = weights * Fraction(1) / weights.sum(axis=2, keepdims=True)
    elif rng.random() < 0.3:
        P = P.astype(np.float32)
    if rng.random() < 0.4:
        r = r.astype(object)
        r.flat[0] = ["1/3", Fraction(-2, 7), 10**30 + 1, Decimal("0.1")][rng.integers(4)]
    objective = [{"discount": g} for g in (0, 0.9, "0.9", Fraction(2, 3), np.float32(0.9))] + [
        {"criterion": "average"}
    ]
    return lpmdp.MDP(
        P,
        r,
        initial=[None, rng.dirichlet(np.ones(S)), [Fraction(1, int(S))] * S][rng.integers(3)],
        available=(rng.random((S, A)) < 0.7) | (np.arange(A) == 0),
        state_labels=LABELS[:S] if rng.random() < 0.5 else None,
        costs=bool(rng.random() < 0.5),
        notes=["a note"],
        **objective[rng.integers(6)],
    )


def random_problem(rng):
    mdp = random_model(rng).replace(discount=0.8)
    S, A = mdp.available.shape
    kind = [lpmdp.LP, lpmdp.QLP, lpmdp.REPS, lpmdp.QREPS][rng.integers(4)]
    features = rng.normal(size=(S * A if kind.q_form else S, 2))
    problem = kind(
        mdp,
        features=[None, features, sparse.csr_array(features.clip(0))][rng.integers(3)],
        constraints=[(rng.random((S, A)), rng.random()) for _ in range(rng.integers(3))],
    )
    if kind in (lpmdp.LP, lpmdp.QLP):
        return problem
    mass = rng.random((S, A)) * mdp.available
    problem = problem.replace(eta=rng.random(), **{"alpha": rng.random()} if kind.q_form else {})
    log_policy = np.where(mdp.pair_action == 0, 0.0, [-np.inf, -2000.5][rng.integers(2)])
    return [
        problem,
        problem.replace(ref_policy=mass / mass.sum(axis=1, keepdims=True), ref_occupancy=mass),
        problem.with_reference(log_policy),
        problem.with_reference(log_policy, log_policy - np.log(S)),
    ][rng.integers(4)]


def stored(instance, path):
    lpmdp.save(instance, path)
    return lpmdp.load(path)


@pytest.mark.parametrize("name", ["model.json", "model.npz"])
def test_models_come_back_bit_for_bit(tmp_path, name):
    for seed in range(120):
        mdp = random_model(np.random.default_rng(seed))
        again = stored(mdp, tmp_path / name)
        assert_same_model(again, mdp)
        assert again.notes == mdp.notes


@pytest.mark.parametrize("name", ["model.json", "model.npz"])
def test_problems_come_back_bit_for_bit(tmp_path, name):
    for seed in range(80):
        problem = random_problem(np.random.default_rng(seed))
        again = stored(problem, tmp_path / name)
        assert type(again) is type(problem)
        assert_same_model(again.mdp, problem.mdp)
        for field in (
            "costs",
            "budgets",
            "eta",
            "alpha",
            "log_ref_policy",
            "log_ref_occupancy",
            "log_ref_mass",
            "on_policy",
        ):
            np.testing.assert_array_equal(getattr(again, field, 0), getattr(problem, field, 0))
        assert type(again.features) is type(problem.features)
        if problem.features is not None:
            np.testing.assert_array_equal(dense(again.features), dense(problem.features))


def test_long_and_rounded_rows_come_back_bit_for_bit(tmp_path):
    P = np.random.default_rng(0).dirichlet(np.ones(200), (200, 2)).astype(np.float32)
    mdp = lpmdp.MDP(P, np.ones((200, 2)), 0.5)
    np.testing.assert_array_equal(stored(mdp, tmp_path / "m.npz").transitions, mdp.transitions)
    rounded = load_text(tmp_path, "s,a,next,p,cost\n0,0,0,0.333,0.1\n0,0,1,0.333,2\n0,0,2,0.333,3\n")
    assert_same_model(stored(rounded, tmp_path / "m.json"), rounded)
    assert to_document(rounded)["transitions"]["cost"][0] == "0.1"


@pytest.mark.parametrize("name", ["model.json", "model.npz"])
def test_the_other_criteria_come_back_bit_for_bit(tmp_path, name):
    options = {"terminal_rewards": True, "time_varying": True, "discount": (0.5, 0.9), "constraints": (0, 1)}
    problems = lpmdp.families.qreps_problems("any", criterion=["horizon", "total"], **options).sample(60)
    assert {problem.mdp.varies for problem in problems} == {True, False}
    for index, problem in enumerate(problems):
        problem = problem.replace(mdp=problem.mdp.replace(costs=index % 2 == 1))
        again = stored(problem, tmp_path / name)
        assert (again.mdp.flow.exact, again.mdp.goal) == (problem.mdp.flow.exact, problem.mdp.goal)
        np.testing.assert_array_equal(again.log_ref_occupancy, problem.log_ref_occupancy)


@pytest.mark.parametrize("name", ["model.json", "model.npz"])
def test_convex_problems_come_back_with_their_penalties(tmp_path, name):
    family = lpmdp.families.convex_problems(
        "any", penalty=["kl", "sparse", "chi_squared+entropy"], criterion="any"
    )
    by_state = Convex(lpmdp.models.forest(), lpmdp.penalties.entropy([1, 2, 3]))
    for problem in [by_state, *family.sample(30)]:
        again = stored(problem, tmp_path / name)
        assert (repr(again), again.q_form) == (repr(problem), problem.q_form)
        for ours, theirs in zip(problem.penalties, again.penalties, strict=True):
            np.testing.assert_equal(ours.arguments(), theirs.arguments())
    with pytest.raises(lpmdp.InvalidModel, match="is code"):
        lpmdp.save(by_state.replace(penalty=sum), tmp_path / name)


def test_steps_that_share_their_transitions_are_stored_without_copies(tmp_path):
    P = lpmdp.models.riverswim(3).to_arrays()[0]
    rewards = np.arange(24).reshape(4, 3, 2) * Fraction(1, 3)
    mdp = lpmdp.MDP(P, rewards, horizon=4, terminal=["1/7", 0, 1], costs=True)
    assert [list(step) for step in to_document(mdp)["later_steps"]] == [["cost"]] * 3
    assert stored(mdp, tmp_path / "m.json").flow.exact == mdp.flow.exact


@pytest.mark.parametrize(
    ("name", "objective"),
    [("model.json", 0.89453125), ("average.npz", 0.8571938593359515), ("problem.json", 0.48499872910683495)],
)
def test_the_files_of_the_first_release_open_whole(name, objective):
    path = Path(__file__).parents[1] / "data/released" / name
    found = lpmdp.load(path)
    with path.open("rb") as file:
        document = archives.read(file)[0] if name.endswith(".npz") else json.load(file)
    assert to_document(found) == json.loads(json.dumps(document, default=np.ndarray.tolist))
    problem = lpmdp.LP(found) if isinstance(found, lpmdp.MDP) else found
    assert lpmdp.solve(problem).objective == pytest.approx(objective, rel=1e-9)


def test_a_stored_discount_can_be_replaced(tmp_path):
    lpmdp.save(lpmdp.QREPS(lpmdp.models.riverswim(criterion="average")), path := tmp_path / "m.json")
    assert lpmdp.load(path).mdp.criterion == "average"
    assert lpmdp.load(path, "1/3").mdp.exact.discount == Fraction(1, 3)
    with pytest.raises(lpmdp.InvalidModel, match="no discount"):
        lpmdp.load(path, criterion="discounted")


def test_a_typed_document_follows_the_rounding_rule():
    table = {"state": [0, 0, 0, 1, 2], "action": [0] * 5, "next_state": [0, 1, 2, 1, 2], "reward": [0] * 5}
    typed = {"format": 1, "kind": "MDP", "states": 3, "actions": 1, "discount": 0.5}
    mdp = from_document(typed | {"transitions": table | {"probability": [0.333, 0.333, 0.333, 1, 1]}})
    assert mdp.exact.transitions[0][0] == Fraction(1, 3)
    with pytest.raises(lpmdp.InvalidModel, match=r"state 0, action 0 sum to 0\.99,"):
        from_document(typed | {"transitions": table | {"probability": ["0.330", "0.330", "0.330", 1, 1]}})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "Upgrade"),
        ({"states": 10**12}, "the limit"),
        ({"states": 10**7}, "Each state needs an action"),
        ({"actions": 999_999_999, "action_labels": None}, "declares"),
        ({"horizon": 10**8, "criterion": "horizon"}, "the limit"),
        ({"intial": [1, 0]}, '"intial" is unknown'),
        ({"discount": "1e-999999999"}, "range of a float"),
        ({"transitions": {}}, '"state" is missing'),
    ],
)
def test_bad_documents_are_refused(tmp_path, change, message):
    with pytest.raises(lpmdp.InvalidModel, match=message):
        from_document(to_document(load_text(tmp_path, MACHINE)) | change)


def test_mangled_documents_give_an_instance_or_invalid_model(tmp_path):
    rng, refused = random.Random(0), 0
    documents = [to_document(random_problem(np.random.default_rng(seed))) for seed in range(30)]
    odd = [None, [], {}, "x", -1, 0.5, True, [[1]], [None], 10**400, float("nan"), 1e308, {"shape": []}]
    for trial in range(2000):
        part = document = json.loads(json.dumps(rng.choice(documents)))
        while True:
            key = rng.choice(list(part) if isinstance(part, dict) else range(len(part)))
            if not (isinstance(part[key], dict | list) and part[key]) or rng.random() < 0.3:
                break
            part = part[key]
        if trial % 4:
            part[key] = rng.choice(odd)
        text = json.dumps(document)
        try:
            load_text(tmp_path, text if trial % 4 else mangled(text, rng), "m.json", None)
        except lpmdp.InvalidModel:
            refused += 1
    assert 1000 < refused < 2000


def test_damaged_archives_give_the_model_or_invalid_model(tmp_path):
    mdp, rng = lpmdp.models.riverswim(), random.Random(0)
    lpmdp.save(mdp, tmp_path / "m.npz")
    whole = (tmp_path / "m.npz").read_bytes()
    for _ in range(500):
        i = rng.randrange(len(whole))
        damaged = whole[:i] + (rng.randbytes(1) + whole[i + 1 :]) * (rng.random() < 0.9)
        try:
            again = load_text(tmp_path, damaged, "m.npz", None)
        except lpmdp.InvalidModel:
            continue
        assert_same_model(again, mdp)


def test_loading_runs_no_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    np.savez(tmp_path / "m.npz", document=np.array([MakesAFolder()]))
    with pytest.raises(lpmdp.InvalidModel, match="pickled"):
        lpmdp.load(tmp_path / "m.npz")
    assert not (tmp_path / "ran").exists()


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def run_out_of_space(record, file):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    (path := tmp_path / "m.npz").write_text("old")
    monkeypatch.setattr(archives, "write", run_out_of_space)
    with pytest.raises(OSError, match=r"No space.*m\.npz"):
        lpmdp.save(lpmdp.models.forest(), path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_writing_keeps_links_and_permissions(tmp_path):
    (private := tmp_path / "private").touch(0o600)
    (link := tmp_path / "link").symlink_to(private)
    write_atomically(link, "new")
    assert (private.read_text(), stat.S_IMODE(private.stat().st_mode), link.is_symlink()) == (
        "new",
        0o600,
        True,
    )
