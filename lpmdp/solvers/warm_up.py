"""Small solves that between them use the slowest kernels to compile, so that workers can share that out."""

from lpmdp.instances import models
from lpmdp.model import features
from lpmdp.model.loss_terms import exact_terms
from lpmdp.model.problems import LP, QREPS
from lpmdp.solvers.dynamic import solve_dynamic
from lpmdp.solvers.regularised.solve import solve_regularised
from lpmdp.solvers.sampled.game import play_game

PARTS = (  # the slowest first
    lambda: solve_regularised(QREPS(models.garnet(3, 2), features=features.random(6, 2))),
    lambda: solve_regularised(QREPS(models.garnet(3, 2))),
    lambda: [solve_dynamic(LP(models.garnet(states, 2))) for states in (3, 40)],
    lambda: play_game(exact_terms(QREPS(models.garnet(3, 2))), 1),
    lambda: solve_regularised(QREPS(models.garnet(12, 2), eta=1e-4)),
)
