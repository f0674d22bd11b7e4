"""The numbers that choose how a program is written and solved, each with its reason."""

# Past any of these a solve takes many minutes, so the CVXPY routes refuse the problem.
MAX_PAIRS, MAX_NONZEROS, MAX_WORK = 200_000, 5_000_000, 3e10

# Up to this many variables the simplex method is quicker than HiGHS's interior-point method.
SIMPLEX_COLUMNS = 1000

# A discounted flow implies Σμ = 1, but only to its residual divided by 1−γ. Past this it is written out.
IMPLIED_TOTAL_DISCOUNT = 0.9995

# The error of a penalised problem's V(x), as a share of the rewards, is some tens of times the relative
# duality gap divided by the state's mass. A state is determined if that ratio is below this.
DETERMINED = 1e-5

# Past this many cells, features are too large to tell which rare states they determine.
MAX_LEVERAGE_CELLS = 2_000_000

# Well-conditioned features whose sizes lie within this factor of 1 are written as they were given.
FEATURE_SCALE = 100
