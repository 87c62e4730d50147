from pyquant._typing import Array, Floats, Ints
from pyquant.scores.forest import Tree

class Grower:
    def __init__(
        self,
        labels: Ints,
        weights: Floats,
        classes: int,
        tried: int,
        max_depth: int,
        least_weight: float,
        seed: int,
    ) -> None: ...
    def grow(self, values: Array, rows: Array, starts: Ints) -> Tree: ...
