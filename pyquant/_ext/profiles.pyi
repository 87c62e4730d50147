from pyquant._typing import Floats, Ints
from pyquant.design.samples import Samples

def profile_equations(
    starts: Ints,
    members: Ints,
    labels: Ints,
    training: Floats,
    codes: Ints,
    samples: Samples,
    classes: int,
    threads: int,
) -> tuple[Floats, Floats]: ...
