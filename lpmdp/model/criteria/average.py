"""Average reward: Eᵀμ = Pᵀμ and Σμ = 1. The multiplier of the second equation is the gain."""

import numpy as np

from lpmdp.errors import InvalidProblem, UnsupportedChain
from lpmdp.model import graphs
from lpmdp.model.criteria.chains import chain_of, stopped
from lpmdp.model.criteria.flow import Flow
from lpmdp.model.dynamics import Dynamics
from lpmdp.numerics.arrays import Bools, Floats, Ints
from lpmdp.numerics.logspace import group_log_sum, log
from lpmdp.numerics.visits import Chain, log_visits


class Average(Flow):
    name, description, has_gain = "average", "average reward", True

    def support(self, pairs: Bools) -> Bools:
        return graphs.end_components(self.model, pairs)[1]

    def check_reference(self, problem: str, held: Bools | None, allowed: Bools | None) -> None:
        model = self.model
        pairs = graphs.reached_from(model, self.initial > 0, self.usable)[self.pair_state]
        component = graphs.end_components(model, pairs if held is None else pairs | held)[0]
        whose = "model is not weakly communicating"
        if component.max() == 0 and allowed is not None:
            component, whose = graphs.end_components(model, allowed)[0], "reference is multichain"
        if component.max() > 0:
            first, second = (self.state_name(int(np.argmax(component == c))) for c in (0, 1))
            raise UnsupportedChain(
                f"Average-reward {problem} needs one recurrent class, but the {whose}: states {first} and "
                f"{second} lie in separate classes. Use lpmdp.LP, which serves multichain models, or a "
                "discount."
            )

    def log_occupancy(self, log_policy: Floats) -> Floats:
        """The long-run frequencies from the start: each class's own, times the chance of entering it."""
        component = graphs.closed_classes(self.model, np.isfinite(log_policy))
        chain, recurrent = chain_of(self.model, log_policy), component >= 0
        log_nu = log_stationary(self.model, chain, component)
        if np.ptp(classes := component[recurrent]):
            before = log_visits(stopped(chain, recurrent), log(self.initial * ~recurrent))
            arrivals = group_log_sum(before[chain.origin] + chain.moves, chain.target, self.n_states)
            entering = np.logaddexp(arrivals, log(self.initial))[recurrent]
            log_nu[recurrent] += group_log_sum(entering, classes, self.n_states)[classes]
        return log_nu[self.pair_state] + log_policy

    def evaluate(self, pi: Floats, rewards: Floats | None = None) -> Floats:
        raise InvalidProblem("Discounted values need a discount. Under average reward, use expected_return.")


def log_stationary(model: Dynamics, chain: Chain, component: Ints) -> Floats:
    """Each recurrent class's stationary distribution, from the visits between two returns to one state."""
    recurrent, anchors = component >= 0, np.zeros(model.n_states, bool)
    anchors[np.unique(component, return_index=True)[1]] = True
    anchors &= recurrent
    cycle, classes = log_visits(stopped(chain, anchors), log(anchors * 1.0))[recurrent], component[recurrent]
    log_nu = np.full(model.n_states, -np.inf)
    log_nu[recurrent] = cycle - group_log_sum(cycle, classes, model.n_states)[classes]
    return log_nu
