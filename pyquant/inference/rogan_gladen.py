"""Rogan and Gladen's (1978) prevalence, with Lang and Reiczigel's (2014) interval."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from pyquant._typing import Array, Floats
from pyquant.design.covariance import Covariance
from pyquant.inference.request import Uncertainty

NEGATIVE_AND_POSITIVE = np.array([[1.0, -1.0], [-1.0, 1.0]])


@dataclass(frozen=True, eq=False)
class RoganGladen:
    """One test, applied to one or more groups. Estimates run negative, positive in each.

    Attributes
    ----------
    apparent, tested : (groups,)
        The share that tested positive, and the number tested.
    accuracy, labelled : (2,), or (2, groups)
        Specificity and sensitivity, and the numbers behind them: infinite where they are known.
    """

    apparent: Floats
    tested: Floats
    accuracy: Floats
    labelled: Floats

    @classmethod
    def expected(cls, prevalence: float, tested: float, accuracy: Floats, labelled: Floats) -> Self:
        apparent = prevalence * accuracy[1] + (1 - prevalence) * (1 - accuracy[0])
        return cls(np.array([apparent]), np.array([float(tested)]), accuracy, labelled)

    @property
    def prevalence(self) -> Floats:
        return np.clip(
            (self.apparent + self.accuracy[0] - 1) / (self.accuracy.sum(axis=0) - 1), 0, 1
        )

    @property
    def estimates(self) -> Floats:
        return np.column_stack([1 - self.prevalence, self.prevalence]).ravel()

    @property
    def df(self) -> Floats:
        return np.full(2 * len(self.apparent), np.inf)

    def _smoothed_accuracy(self) -> tuple[Floats, Floats]:
        """With one right and one wrong result added to each, and their variances."""
        rates = self.accuracy + (1 - 2 * self.accuracy) / (self.labelled + 2)
        return rates, rates * (1 - rates) / (self.labelled + 2)

    def _smoothed_apparent(self, z: float) -> tuple[Floats, Floats]:
        """Agresti and Coull's share, and its variance."""
        shares = (self.apparent * self.tested + z**2 / 2) / (self.tested + z**2)
        return shares, shares * (1 - shares) / (self.tested + z**2)

    @property
    def is_informative(self) -> Array:
        """Whether each group's sensitivity + specificity is clearly above the 1 of a coin toss."""
        rates, variances = self._smoothed_accuracy()
        clear = rates.sum(axis=0) - 1 > 1.96 * np.sqrt(variances.sum(axis=0))
        return np.broadcast_to(clear, self.apparent.shape)

    def limits(self, alpha: float) -> tuple[Floats, Floats]:
        """Lang and Reiczigel's ends for the prevalence, before they are cut to 0 and 1."""
        z = float(special.ndtri(1 - alpha / 2))
        (specificity, sensitivity), (negatives, positives) = self._smoothed_accuracy()
        apparent, sampling = self._smoothed_apparent(z)
        youden = np.maximum(sensitivity + specificity - 1, 1e-12)
        p = (apparent + specificity - 1) / youden
        reach = z * np.sqrt(sampling + p**2 * positives + (1 - p) ** 2 * negatives) / youden
        centre = p + 2 * z**2 * (p * positives - (1 - p) * negatives)
        return centre - reach, centre + reach

    def bounds(self, alpha: float) -> tuple[Floats, Floats]:
        low, high = self.limits(alpha)
        # An interval wholly outside 0 to 1 would be cut to a point: it keeps half its width.
        reach = (high - low) / 2
        low, high = np.where(low >= 1, 1 - reach, low), np.where(high <= 0, reach, high)
        low, high = np.clip(low, 0, self.prevalence), np.clip(high, self.prevalence, 1)
        low, high = np.where(self.is_informative, low, 0), np.where(self.is_informative, high, 1)
        return np.column_stack([1 - high, low]).ravel(), np.column_stack([1 - low, high]).ravel()

    def collapsed(self, shares: Floats, shared: tuple[bool, bool]) -> Self:
        """The one group whose estimate and error are those of the groups' mean by `shares`.

        It is the mean of their estimates before those are cut to 0 and 1, which would bias it.
        """
        parts = shares / (self.accuracy.sum(axis=0) - 1)
        parts /= parts.sum()
        apparent, smoothed = parts @ self.apparent, self._smoothed_apparent(1.0)[0]
        mean = parts @ smoothed
        # The lesser of Kish's effective size and that from the groups' own variances.
        spreads = np.array([np.ones_like(parts), smoothed * (1 - smoothed) / (mean * (1 - mean))])
        tested = 1 / (spreads @ (parts**2 / self.tested)).max()
        p = self.prevalence.clip(1e-3, 1 - 1e-3)
        slopes = parts * np.array([(1 - p) / (1 - shares @ p), p / (shares @ p)])
        errors = slopes / np.sqrt(self.labelled)
        noise = np.where(shared, errors.sum(axis=1) ** 2, (errors**2).sum(axis=1))
        labelled = np.divide(1, noise, out=np.full(2, np.inf), where=noise > 0)
        accuracy = (self.accuracy @ parts).clip(0, 1)
        return type(self)(
            np.array([apparent]), np.array([tested]), accuracy[:, None], labelled[:, None]
        )

    def uncertainty(self, shared: tuple[bool, bool] = (True, True)) -> Uncertainty:
        """By the delta method at the smoothed rates, so that no error is zero.

        `shared` is whether the groups have one estimate of the specificity, and of the sensitivity.
        """
        youden, p = self.accuracy.sum(axis=0) - 1, self.prevalence
        errors = np.array([1 - p, -p]) / youden * self._smoothed_accuracy()[1].reshape(2, -1) ** 0.5
        of_specificity, of_sensitivity = (
            Covariance.of_factor(np.kron(own[:, None], [[-1], [1]]))
            if is_shared
            else Covariance.of_blocks(own[:, None, None] ** 2 * NEGATIVE_AND_POSITIVE)
            for own, is_shared in zip(errors, shared, strict=True)
        )
        training = of_specificity + of_sensitivity
        sampling = self._smoothed_apparent(1.96)[1] / youden**2
        target = Covariance.of_blocks(sampling[:, None, None] * NEGATIVE_AND_POSITIVE)
        return Uncertainty(
            training + target,
            training.diagonal(),
            self,
            accuracy_sources(self.labelled),
            ("The intervals are Lang and Reiczigel's.",),
            target_covariance=target,
        )


def accuracy_sources(labelled: Floats) -> tuple[str, ...]:
    estimated = np.array(["specificity", "sensitivity"])[
        np.isfinite(labelled).reshape(2, -1).any(axis=1)
    ]
    return ("the sampling of those tested", *(f"the estimated {name}" for name in estimated))


def check_better_than_chance(accuracy: Floats) -> None:
    by_group = accuracy.reshape(2, -1)
    accuracy = by_group[:, by_group.sum(axis=0).argmin()]
    if accuracy.sum() <= 1 + 1e-12:
        raise ValueError(
            f"Sensitivity ({accuracy[1]:.3g}) and specificity ({accuracy[0]:.3g}) add up to no "
            "more than 1, so the test is no better than chance. Is one of them an error rate?"
        )
