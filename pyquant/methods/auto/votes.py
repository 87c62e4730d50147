"""A count that needs no table of error rates, which many classes leave poorly known."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pyquant._typing import Floats
from pyquant.design.labelled import Labelled

BALANCING_STEPS = 200


@dataclass(frozen=True, eq=False)
class Votes:
    """Each row votes with its squared densities times `balance`: between `PCC` and `CC`."""

    balance: Floats

    @classmethod
    def learn(cls, validation: Labelled) -> Self:
        """Scale the classes until the held-out rows' votes give their true shares."""
        squares, balance = (validation.X / validation.shares) ** 2, validation.shares**2
        weights = validation.weights / len(validation)
        for _ in range(BALANCING_STEPS):
            counted = (weights / (squares @ balance)) @ squares * balance
            if np.allclose(counted, validation.shares, rtol=1e-6, atol=0):
                break
            balance *= validation.shares / counted
        return cls(balance)

    def __call__(self, densities: Floats) -> Floats:
        votes = densities**2 * self.balance
        return votes / np.einsum("ij->i", votes)[:, None]
