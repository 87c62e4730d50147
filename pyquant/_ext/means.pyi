from pyquant._typing import Array, Floats, Ints
from pyquant.design.samples import Samples

def dense_means(
    values: Floats, samples: Samples, labels: Ints | None, classes: int, threads: int
) -> Floats: ...
def sparse_means(
    values: Floats,
    columns: Array,
    starts: Ints,
    width: int,
    samples: Samples,
    labels: Ints | None,
    classes: int,
    threads: int,
) -> Floats: ...
