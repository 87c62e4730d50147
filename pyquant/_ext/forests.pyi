from pyquant._typing import Array, Floats, Ints

class Trees:
    def __init__(
        self,
        roots: Ints,
        columns: Array,
        thresholds: Array,
        links: Array,
        labels: Array,
        shares: Array,
        classes: int,
    ) -> None: ...
    def dense_votes(self, values: Floats, threads: int, voters: Array | None = None) -> Floats: ...
    def sparse_votes(
        self,
        values: Floats,
        columns: Array,
        starts: Ints,
        width: int,
        threads: int,
        voters: Array | None = None,
    ) -> Floats: ...
