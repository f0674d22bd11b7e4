"""The sizes and rates at which a solver changes method, each with its reason.

None of them decides whether an answer is accepted: both sides of each must give the same result.
"""

# REPS and Q-REPS

# The least 1 − γ at which balanced flows still pin the occupancy down. Below it, two weakly coupled regions
# balance to the last digit whatever share of the mass they hold.
WEAK_COUPLING = 1e-4
