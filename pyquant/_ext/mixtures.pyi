from pyquant._typing import Array, Floats, Ints
from pyquant.design.samples import Samples

DIVERGENCES: dict[str, int]

def match_histograms(
    bases: Floats,
    observed: Floats,
    edges: Ints,
    divergence: str,
    penalty: Floats | None,
    threads: int,
) -> tuple[Floats, Array]: ...
def maximise_likelihood(
    densities: Floats,
    samples: Samples,
    start: Floats,
    prior: Floats | None,
    penalty: Floats | None,
    threads: int,
) -> tuple[Floats, Array]: ...
