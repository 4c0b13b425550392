"""Errors keep their message and details on the way out of a user's worker process."""

import pickle

import numpy as np
import pytest

from deform_studio.formats import AmbiguousTable
from deform_studio.geometry.registration.merging import UnplacedScans
from deform_studio.incontext.model import Explanation, Refusal
from deform_studio.meshing.messages import NoInside

ERRORS = [
    AmbiguousTable("Which?", [("These", {"columns": "2,3,4"})]),
    UnplacedScans("Found no place.", [1], None),
    Refusal(Explanation("Bends.", 0.1, np.zeros(1), refusal="Too far.")),
    NoInside(),
]


@pytest.mark.parametrize("error", ERRORS, ids=lambda error: type(error).__name__)
def test_an_error_survives_pickling(error):
    back = pickle.loads(pickle.dumps(error))
    assert (type(back), str(back), repr(vars(back))) == (type(error), str(error), repr(vars(error)))
