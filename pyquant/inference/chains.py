"""Whether Markov chains have mixed. Draws are of shape (chains, draws, quantities)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pyquant._typing import Floats

LARGEST_R_HAT = 1.05
STUCK_R_HAT = 3.0
LEAST_EFFECTIVE_DRAWS = 200


@dataclass(frozen=True, eq=False)
class Mixing:
    """Split R-hat, and the effective sample size by Geyer's initial monotone sequence."""

    r_hat: Floats
    effective_draws: Floats

    @classmethod
    def of(cls, draws: Floats) -> Self:
        n = draws.shape[1] // 2
        halves = np.concatenate([draws[:, :n], draws[:, -n:]])
        means = halves.mean(axis=1, keepdims=True)
        power = abs(np.fft.rfft(halves - means, 2 * n, axis=1)) ** 2
        covariances = np.fft.irfft(power.mean(axis=0), axis=0)[:n] / (n - 1)
        within = np.maximum(covariances[0], 1e-300)
        pooled = within * (n - 1) / n + means[:, 0].var(axis=0, ddof=1)
        correlations = 1 - (within - covariances) / pooled
        pairs = correlations[0 : n - 1 : 2] + correlations[1::2]
        time = 2 * np.minimum.accumulate(np.maximum(pairs, 0)).sum(axis=0) - 1
        return cls(np.sqrt(pooled / within), len(halves) * n / np.maximum(time, 1))

    @classmethod
    def joined(cls, parts: list["Mixing"]) -> Self:
        return cls(
            np.concatenate([part.r_hat for part in parts]),
            np.concatenate([part.effective_draws for part in parts]),
        )

    @property
    def is_good(self) -> bool:
        enough = self.effective_draws.min() >= LEAST_EFFECTIVE_DRAWS
        return bool(enough and self.r_hat.max() <= LARGEST_R_HAT)

    @property
    def is_stuck(self) -> bool:
        """Whether chains lie in different modes, which longer runs would not join."""
        return bool(self.r_hat.max() > STUCK_R_HAT)

    def __str__(self) -> str:
        return (
            f"largest R-hat {self.r_hat.max():.2f}, "
            f"least effective sample size {self.effective_draws.min():,.0f}"
        )
