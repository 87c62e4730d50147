"""50 million rows of three features, in 12 groups with weights, through `quantify` in chunks.

The rows are simulated as they are read, which the times include. Memory is the peak of the
largest process. The error is the largest of the 36 estimates', beside their largest standard error.
"""

import time
import warnings

import numpy as np
import pandas as pd
from common import blobs, in_new_process, peak_megabytes

import pyquant as pq

CHUNK_ROWS, CHUNKS, SHARES = 250_000, 200, np.array([0.6, 0.3, 0.1])


def chunk(number: int) -> pd.DataFrame:
    rng = np.random.default_rng([1, number])
    table = pd.DataFrame(blobs(rng, CHUNK_ROWS, SHARES, 2.0)[0], columns=["a", "b", "c"])
    return table.assign(region=rng.integers(12, size=CHUNK_ROWS), w=rng.uniform(1, 3, CHUNK_ROWS))


def measure(name: str, source: str, count: int) -> str:
    warnings.simplefilter("ignore")
    X, y = blobs(np.random.default_rng(0), 20_000, np.full(3, 1 / 3), 2.0)
    options = {"n_estimators": 10} if name == "Auto" else {}
    model = getattr(pq, name)(**options).fit(pd.DataFrame(X, columns=["a", "b", "c"]), y)
    start, peaks = time.perf_counter(), []
    if source == "iterator":
        result = model.quantify(map(chunk, range(count)), by="region", weights="w")
    else:
        import dask.dataframe
        from distributed import Client

        options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": "900MB"}
        with Client(n_workers=2, threads_per_worker=1, silence_logs=50, **options) as client:
            frame = dask.dataframe.from_map(chunk, range(count))
            result = model.quantify(frame, by="region", weights="w")
            peaks = list(client.run(peak_megabytes).values())
    error = abs(result.params.unstack() - SHARES).max(axis=None)
    return (
        f"{result.nobs:,.0f} | {time.perf_counter() - start:.0f} | "
        f"{max([peak_megabytes(), *peaks]):,.0f} | {error:.4f} ({result.bse.max():.4f})"
    )


if __name__ == "__main__":
    print("| Method | Source | Rows | Seconds | Peak, MB | Error |\n|---|---|---|---|---|---|")
    for name in ("PACC", "EMQ", "Auto"):
        for source, count in (("iterator", CHUNKS // 10), ("iterator", CHUNKS), ("Dask", CHUNKS)):
            cells = in_new_process(measure, name, source, count)
            print(f"| `{name}` | {source} | {cells} |", flush=True)
