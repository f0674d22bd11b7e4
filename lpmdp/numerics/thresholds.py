"""The sizes at which the numerical routines change method, each with its reason.

The solvers' own are in ``solvers/thresholds.py``. Both sides of each must give the same result.
"""

# Interpreting a kernel or compiling it

SECONDS_PER_STEP = 1e-6  # of an inner loop, in the interpreter
SECONDS_BEFORE_NUMBA = 0.2  # spent in the interpreter. Loading numba and its cache takes about twice this
SECONDS_PER_BYTE = 2.5e-4  # of bytecode. Compiling takes about twice this, but serves every later run too

# Linear systems

DENSE_SIZE = 250  # unknowns up to which LAPACK beats SciPy's sparse methods
DENSE_CELLS = 20_000  # entries up to which a dense product beats the overhead of a sparse one
BAND_WORK = 3e7  # unknowns × bandwidth², up to which LAPACK's band solver beats a general sparse LU

# The expected visits of a chain

# The least leak, such as 1 − γ, at which balanced flows still pin the visits down. Below it, two weakly
# coupled regions balance to the last digit whatever share of the mass they hold.
WEAK_COUPLING = 1e-4
CHEAP_ELIMINATION = 30_000  # states × bandwidth², up to which elimination in log space beats one sparse solve
AFFORDABLE_ELIMINATION = 3e9  # the same, at which it takes about half a minute
DENSE_ELIMINATION = 5000  # states up to which a dense inverse takes seconds, and under a gigabyte
