"""Fine-tuning on a user's own pairs: `python -m benchmarks.fine_tuning [KIND...]`.

thicken   every surface moves outward by 4% of the shape's radius
shelve    points are drawn to level planes, an eighth of the shape's radius apart

The shipped model was taught neither. The scored pairs come from shape families that are not among
the training pairs, and the trainer never sees them.
"""

import argparse
import itertools
import json
import tempfile
from pathlib import Path

import numpy as np

import deform_studio as ds
from deform_studio.cli.main import main as deform_studio
from deform_studio.geometry.frame import Frame
from deform_studio.geometry.procedural import FAMILIES, make_shape
from deform_studio.geometry.sampling import sample_evenly
from deform_studio.incontext.model import Refusal

POINTS = 1024
KINDS = {
    "thicken": lambda points, normals: points + 0.04 * normals,
    "shelve": lambda points, _: np.c_[points[:, :2], np.round(8 * points[:, 2]) / 8],
}


def make_pair(kind, family, seed):
    cloud = sample_evenly(make_shape(family, seed), POINTS)
    before = Frame.around(cloud.points).enter(cloud.points)
    return before, KINDS[kind](before, cloud.fields["normal"])


def write_pairs(folder, kind, families):
    for family in families:
        for side, points in zip(("before", "after"), make_pair(kind, family, 0), strict=True):
            (folder / side).mkdir(parents=True, exist_ok=True)
            ds.write(folder / side / f"{family}.ply", ds.Cloud(points))


def error(predict, prompts, tests):
    """Mean Chamfer distance ×1000, and how many were refused. Those stay as they were."""
    distances, refused = [], 0
    for (before, after), prompt in zip(tests, itertools.cycle(prompts)):
        try:
            answer = predict(*prompt, before)
        except Refusal:
            answer, refused = before, refused + 1
        distances.append(ds.chamfer(answer, after))
    return 1000 * np.mean(distances), refused


def measure(kind, minutes, folder):
    unseen = list(FAMILIES)[::5]
    taught = [family for family in FAMILIES if family not in unseen]
    write_pairs(folder / "pairs", kind, taught)
    words = ["--train", "deformpic", "--start-from", "shipped", "--minutes", str(minutes)]
    if deform_studio([*words, "--data", str(folder / "pairs"), "--out", str(folder / "run")]):
        raise SystemExit(1)
    prompts = [make_pair(kind, family, 0) for family in taught]
    tests = [make_pair(kind, family, seed) for family in unseen for seed in (1, 2, 3)]
    errors = {
        "doing nothing": error(lambda before, after, query: query, prompts, tests),
        "shipped": error(ds.load_model().predict, prompts, tests),
        "fine-tuned": error(ds.load_model(folder / "run").predict, prompts, tests),
    }
    steps = json.loads((folder / "run/status.json").read_text())["step"]
    print(f"{kind}: {len(taught)} pairs, {steps:,} steps; Chamfer ×1000 on {len(tests)} others")
    for name, (value, refused) in errors.items():
        print(f"  {name:<14}{value:7.3f}, {refused} refused")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("kinds", nargs="*", default=list(KINDS), metavar="KIND")
    parser.add_argument("--minutes", type=float, default=5)
    arguments = parser.parse_args()
    for kind in arguments.kinds:
        with tempfile.TemporaryDirectory() as folder:
            measure(kind, arguments.minutes, Path(folder))


if __name__ == "__main__":
    main()
