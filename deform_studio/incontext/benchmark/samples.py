"""What a test set is made of."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from deform_studio.incontext.paper.tasks import SEGMENTATION
from deform_studio.incontext.paper.tasks import TASKS as PAPER_TASKS

# Labelling is segmentation as users meet it: upright clean shapes, and every point scored.
LABELLING, LABELLING_RANDOM = "labelling", "labelling-random"
LABEL_TASKS = (SEGMENTATION, LABELLING, LABELLING_RANDOM)
TASKS = (*PAPER_TASKS, LABELLING, LABELLING_RANDOM)


@dataclass(frozen=True, eq=False)
class Sample:
    """One prompt and one query, without zero padding.

    `after` and `target` are points (1024, 3), or parts (1024,) in the tasks that label.
    """

    task: str
    level: str
    name: str
    prompt_name: str
    before: np.ndarray
    after: np.ndarray
    query: np.ndarray
    target: np.ndarray


Maker = Callable[[], Sample]


@dataclass(frozen=True, eq=False)
class SampleSet:
    """Samples by task and in order of level. Each is made when it is called for."""

    name: str
    makers: dict[str, list[Maker]]
    shuffled: bool = False
    notes: list[str] = field(default_factory=list)
    """How the samples were drawn, where that differs from the paper."""
    tuning: list[Maker] = field(default_factory=list)
    """Denoising samples of shapes outside the test, which baselines may be tuned on."""
