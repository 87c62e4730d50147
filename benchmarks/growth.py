"""How the time and memory of `fit` and `quantify`, from scores, grow with the size of the job.

Each case runs in a process of its own. Memory is the rise of its peak after the data are made.
The last table is 1,000 classes with 100,000 target rows, and gives the process's whole peak.
"""

import time
import warnings

import numpy as np
from common import in_new_process, peak_megabytes

import pyquant as pq

BASE = {"rows": 100_000, "k": 10, "replicates": None, "groups": None}


def posteriors(seed: int, n_rows: int, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of unit Gaussians, further apart when there are more; made in place to spare memory."""
    rng, separation = np.random.default_rng(seed), 1 + np.sqrt(np.log(len(shares)))
    labels = rng.choice(len(shares), n_rows, p=shares)
    scores = rng.standard_normal((n_rows, len(shares)))
    scores[np.arange(n_rows), labels] += separation
    scores *= separation
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=1, keepdims=True)
    return scores, labels


def measure(
    name: str, rows: int, k: int, replicates: int | None, groups: int | None
) -> tuple[float, ...]:
    """CPU seconds, the rise of the peak and the peak in MB, and the intervals' coverage."""
    warnings.simplefilter("ignore")
    truth, method = np.random.default_rng(0).dirichlet(np.full(k, 2)), getattr(pq, name)
    options = {"cov_type": "bootstrap", "replicates": replicates} if replicates else {}
    options |= {"by": np.arange(rows) % groups} if groups else {}
    warm = posteriors(0, 200, np.full(2, 0.5))
    method("precomputed").fit(*warm).quantify(warm[0])
    training = posteriors(1, max(5000, 50 * k), np.full(k, 1 / k))
    target, before = posteriors(2, rows, truth)[0], peak_megabytes()
    start = time.process_time()
    result = method("precomputed").fit(*training).quantify(target, **options)
    low, high = result.conf_int().to_numpy().T.reshape(2, -1, k)
    seconds, held = time.process_time() - start, np.mean((low <= truth) & (truth <= high))
    return seconds, peak_megabytes() - before, peak_megabytes(), held


def main() -> None:
    cases = {
        "100,000 rows, 10 classes": {},
        "1,000,000 rows": {"rows": 1_000_000},
        "100 classes": {"k": 100},
        "100 groups": {"groups": 100},
        "1,000 groups": {"groups": 1000},
        "10,000 rows, 1,000 resamples": {"rows": 10_000, "replicates": 1000},
        "10,000 resamples": {"rows": 10_000, "replicates": 10_000},
    }
    names = ("PACC", "EMQ", "Auto", "DMy", "KDEyML")
    print(f"| Case | {' | '.join(names)} |\n|---|{'---|' * len(names)}")
    for title, change in cases.items():
        found = [in_new_process(measure, name, **BASE | change) for name in names]
        print(f"| {title} | {' | '.join(f'{s:.2f} s, {mb:,.0f} MB' for s, mb, *_ in found)} |")
    print("\n| 1,000 classes | Seconds | Peak, MB | Coverage |\n|---|---|---|---|")
    for name in names[:2]:
        seconds, _, peak, held = in_new_process(measure, name, **BASE | {"k": 1000})
        print(f"| `{name}` | {seconds:.1f} | {peak:,.0f} | {held:.1%} |", flush=True)


if __name__ == "__main__":
    main()
