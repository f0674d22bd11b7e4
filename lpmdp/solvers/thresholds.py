"""The sizes and rates at which a solver changes method, each with its reason.

None of them decides whether an answer is accepted: both sides of each must give the same result. Those of
the linear algebra underneath are in ``numerics/thresholds.py``.
"""

# REPS and Q-REPS by descent in plain floats

# The rates that plain floats resolve. The rounding error of a logarithm grows with η·max |r|. It is then
# divided by the gentler of η and α, and multiplied by η again.
LARGEST_EXPONENT = 1e3  # η·max |r|
SMALLEST_EXPONENT = 0.01  # the gentler rate times the span of the rewards, in a tabular problem
LARGEST_RATE_RATIO = 100  # η over the gentler rate, in a tabular problem
SMALLEST_FEATURE_EXPONENT = 1e-5  # η times the span of the rewards, with features

NEWTON_FIRST_STATES = 16  # up to here a dense Newton step costs no more than one of L-BFGS
NEWTON_STATES = 400  # up to here a dense Newton step is worth trying once L-BFGS has proved slow
NEWTON_BAND_WORK = 1e9  # states × bandwidth², up to which Newton's method goes first on a chain or grid
NEWTON_FIRST_WORK = 3e6  # pairs × features², up to which Newton's few steps beat the many of L-BFGS
HESSIAN_CELLS = 200_000_000  # pairs × features, up to which the Hessian's factors fit in memory

# REPS and Q-REPS in log space

KRYLOV_STATES = 100  # from here BiCGSTAB beats an LU on a model that mixes fast
KRYLOV_STEPS = 60  # after so many steps the model is taken to mix slowly
CONTINUATION_STEPS = 400  # with features and moderate rates, a path this long is the sign of smooth ones
BARRIER_EXPONENT = 1e4  # the larger rate times the rewards' span, up to which an interior-point method serves
FILL_STATES = 20_000  # up to here an LU is affordable on any graph
# States, and (states × bandwidth)², up to which elimination can carry the derivatives of an occupancy.
DERIVATIVE_STATES, DERIVATIVE_WORK = 1500, 1e8
CHEAP_DERIVATIVE_WORK = 3e6  # up to here that goes first, on a chain that may be nearly decomposable
DERIVATIVE_PATIENCE = 1e10  # operations, after which it gives up

# The sampled losses

DENSE_HESSIAN_WEIGHTS = 500  # beyond this a sparse loss takes its Newton steps by conjugate gradients
WARM_START_WORK = 1e9  # choices × features², up to which Newton's method starts the game within seconds
LOG_SPACE_WEIGHTS = 1500  # up to here a loss whose weights are a flow is solved state by state

# Dynamic programming

SMALL_MODEL = 128  # states up to which elimination is cheap on any graph, so the default is rounding error
MEDIUM_MODEL = 1000  # states up to which sweeps that left small values inexact are worth following up
NARROW_BAND = 16  # the bandwidth up to which elimination beats sweeps
CHEAP_ELIMINATION = 1e7  # multiplications up to which an elimination may sharpen what sweeps found
AFFORDABLE_ELIMINATION = 4e9  # multiplications up to which it takes over from sweeps that are slow
BAND_CELLS = 5e7  # numbers that its band may hold
SWEEPS = 20_000  # after which sweeps give way to a general sparse solver
LARGE_TOTAL_REWARD = 1000  # states from which compiled sweeps pay for loading numba
HORIZON_ENTRIES = 20_000  # steps × transitions from which backward induction is worth compiling
LONG_ROW = 12  # transitions of a pair, from which it pays to rule an action out without reading them
DECIMAL_DIGITS = (60, 250, 1000, 4000)  # tried in turn where floats cannot decide between two actions
DECIMAL_WORK = 1e7  # states × bandwidth², which take about ten seconds in decimals

# Linear programs with budgets

MIXTURE_STATES = 150  # from here on, a few solves by dynamic programming beat one simplex solve
MIXTURE_BUDGETS = 8  # the number of those solves grows quickly with the budgets
INTERIOR_POINT_ROWS = 1500  # from here on HiGHS's interior-point method beats its simplex method
HIGHS_WORK = 1e12  # operations in one factorisation, past which HiGHS would take many minutes

# Other penalties

WHOLE_NEWTON_SYSTEM = 120  # unknowns up to which an LU of the whole system costs no more than a reduced one
DENSE_NEWTON_CELLS = 60_000  # masses × equations, up to which dense products beat the overhead of sparse ones
SYMMETRIC_ORDERING = 3000  # unknowns from which an LU that keeps to the diagonal is worth trying first
FLAT_CURVATURE = 1e-3  # of the typical one. Eliminating a flatter mass would drown the light ones
