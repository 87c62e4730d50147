"""KDEyML's kernel sums, 20,000 × 20,000 rows in 10 classes, beside scikit-learn's KernelDensity.

python benchmarks/kernel_sums.py
"""

import time
import tracemalloc

import numpy as np
from common import best_time, blobs
from scipy.special import softmax
from sklearn.neighbors import KernelDensity

from pyquant.design.labelled import Labelled
from pyquant.methods.densities.classwise import ClassDensities

ROWS, CLASSES, BANDWIDTH, SEPARATION = 20_000, 10, 0.1, 2.5


def main() -> None:
    rng, shares = np.random.default_rng(0), np.full(CLASSES, 1 / CLASSES)
    (known, y), (new, _) = (blobs(rng, ROWS, shares, SEPARATION) for _ in range(2))
    known, new = (softmax(SEPARATION * rows, axis=1) for rows in (known, new))
    data = Labelled.build(known, y)

    def own_sums() -> np.ndarray:
        return ClassDensities(data, BANDWIDTH, None).scaled(new)[0]

    own = best_time(own_sums)
    tracemalloc.start()  # the kernel's workspace is NumPy's too, so this sees it
    densities = own_sums()
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()

    start = time.perf_counter()
    estimates = [KernelDensity(bandwidth=BANDWIDTH).fit(known[y == k]) for k in range(CLASSES)]
    logs = np.column_stack([estimate.score_samples(new) for estimate in estimates])
    peer = time.perf_counter() - start

    gap = abs(densities / densities.sum(axis=1, keepdims=True) - softmax(logs, axis=1)).max()
    print(
        f"Kernel sums, {ROWS:,} × {ROWS:,} rows, {CLASSES} classes: pyquant {own:.3f} s in "
        f"{megabytes:.0f} MB, KernelDensity {peer:.1f} s, {peer / own:.0f}x "
        f"(each row's densities, scaled to sum to one, differ by up to {gap:.0e})"
    )


if __name__ == "__main__":
    main()
