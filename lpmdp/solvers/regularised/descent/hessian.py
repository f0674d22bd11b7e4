"""The Hessian of the tabular loss as a band, whose row x holds H[x, x:]."""

import numpy as np

from lpmdp.numerics.arrays import Floats, Ints
from lpmdp.numerics.jit import kernel, u32, u64
from lpmdp.numerics.products import Packed


@kernel(fastmath={"contract"})
def fill_hessian(pairs: Ints, P: Packed, gamma: float, kappa: float, mu: Floats, band: Floats) -> None:
    """Σ μ aaᵀ + (κ − 1) Σ ν āāᵀ, where a is a pair's row of γP − E, and ā its mean in a state."""
    entries, to, p = P
    size, width = band.shape
    place, near = np.full(size, -1, np.int32), np.empty(width, np.int32)  # one state's neighbours, both ways
    local, row, mean = np.zeros((width, width)), np.zeros(width), np.zeros(width)
    band.fill(0.0)
    for x in range(size):
        place[x], near[0], count, nu = 0, x, u64(1), 0.0
        last = u64(pairs[x + 1])
        for i in range(u64(pairs[x]), last + u64(kappa > 1)):
            weight = mu[i] if i < last else (kappa - 1) / nu
            if i < last:
                for e in range(u32(entries[i]), u32(entries[i + u64(1)])):
                    y = u32(to[e])
                    if place[y] < 0:
                        place[y], near[count], count = count, y, count + u64(1)
                    row[u32(place[y])] = gamma * p[e]
                row[0], nu = row[0] - 1, nu + weight
            else:
                for j in range(count):
                    row[j] = mean[j]
            for j in range(count):
                scaled, k = weight * row[j], j
                while k != count:
                    local[j, k] += scaled * row[k]
                    k += u64(1)
                mean[j], row[j] = mean[j] + scaled, 0.0
        for j in range(count):
            for k in range(j, count):
                band[u32(min(near[j], near[k])), u32(abs(near[j] - near[k]))] += local[j, k]
                local[j, k] = 0.0
            place[u32(near[j])], mean[j] = -1, 0.0
