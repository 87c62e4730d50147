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
    def dense_tree(self, columns: Array) -> Tree: ...
    def sparse_tree(self, values: Array, rows: Array, starts: Ints) -> Tree: ...
