from pyquant._typing import Array, Floats, Ints
from pyquant.design.samples import Samples

def median_hellinger_share(
    cell_of: Array,
    samples: Samples,
    bases: Floats,
    edges: Ints,
    first_cells: Ints,
    cells: int,
    threads: int,
) -> Floats: ...
