"""Row positions, however their array is laid out."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pyquant.design.samples import Samples

LAYOUTS = {
    "by row": np.ascontiguousarray,
    "by column": np.asfortranarray,
    "backward": lambda given: np.asfortranarray(given[:, ::-1])[:, ::-1],
    "spaced": lambda given: given.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "swapped bytes": lambda given: given.astype(">i8"),
    "list": list,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(1, 1), (7, 30), (8, 7), (8, 8), (21, 35)])
def test_every_layout_gives_the_samples_in_order(layout, shape):
    given = np.random.default_rng(0).integers(2**31 - 1, size=shape)
    found = Samples.from_positions(LAYOUTS[layout](given), 2**31 - 1)
    assert_array_equal(found.rows, given.ravel())
    assert_array_equal(found.offsets, np.arange(shape[0] + 1) * shape[1])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("wrong", [-1, 50, 2**32 + 3, -(2**32)])
def test_a_wrong_position_is_found_anywhere(layout, wrong):
    for sample, place in np.ndindex(10, 11):
        given = np.full((10, 11), 49)
        given[sample, place] = wrong
        with pytest.raises(ValueError, match=f"Sample {sample} has row position {wrong},"):
            Samples.from_positions(LAYOUTS[layout](given), 50)
