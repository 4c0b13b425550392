"""`deform-studio evaluate deformpic`: the paper's tables, beside baselines and its own figures."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from deform_studio.cli.progress_bar import progress_bar
from deform_studio.runtime.atomic import check_writable
from deform_studio.runtime.errors import InputError
from deform_studio.runtime.paths import user_path

if TYPE_CHECKING:
    from deform_studio.incontext.benchmark.methods import Method
    from deform_studio.incontext.benchmark.samples import SampleSet


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("what is scored").add_mutually_exclusive_group().add_argument
    add(
        "--model",
        metavar="PATH",
        help="weights, a run folder or the authors' .pth (default: shipped)",
    )
    add("--predictions", metavar="NPZ", help="another model's answers to an exported test set")
    add("--baselines-only", action="store_true", help="no model")
    add("--export", metavar="NPZ", help="score nothing: save the test set for another model")

    add = parser.add_argument_group("the test set").add_argument
    add(
        "--data",
        required=True,
        metavar="PATH",
        help="a pack, a folder of shapes, the authors' dataset folder or an exported test set",
    )
    add(
        "--protocol",
        choices=("paper", "punet"),
        default="paper",
        help="the paper's tasks, or PU-Net's denoising of a folder or .npz of clean clouds",
    )
    add(
        "--tasks",
        nargs="+",
        default=["all"],
        metavar="TASK",
        help="reconstruction, denoising, registration, partsegmentation, labelling, "
        "labelling-random (default: all that the data has)",
    )
    add("--limit", type=int, metavar="N", help="at most N samples a level")
    add("--seed", type=int, default=0, help="of the corruptions and the choice of prompts")
    add("--shuffle", action="store_true", help="shuffle each cloud's rows, as in users' files")
    add("--split", choices=("test", "val"), default="test", help="choose settings on val")
    add(
        "--up",
        choices=("auto", "x", "y", "z"),
        default="z",
        help="turn this axis of the data to +Z (default: z, which leaves shapes as stored)",
    )
    add("--corrupted-prompts", action="store_true", help="draw prompts as the paper's Table 2 does")

    add = parser.add_argument_group("the results").add_argument
    add(
        "--metrics",
        nargs="+",
        metavar="METRIC",
        help="chamfer, fscore, emd, miou, point_miou (default: all; emd is slow on a CPU)",
    )
    add("--no-baselines", action="store_true", help="leave out doing nothing and classical methods")
    add("--device", help="cpu, cuda or mps (default: the best here)")
    add("--json", action="store_true", help="print JSON instead of tables")
    add("--csv", metavar="FILE", help="also save every sample's scores")
    add("--overwrite", action="store_true", help="replace the CSV or the export if it exists")


def run(arguments: argparse.Namespace) -> None:
    _check(arguments)
    if arguments.protocol == "punet":
        return _run_punet(arguments)
    from deform_studio.incontext.benchmark import building, exchange, scoring, tables

    options = building.Options(
        tasks=",".join(arguments.tasks),
        limit=arguments.limit,
        seed=arguments.seed,
        shuffle=arguments.shuffle,
        split=arguments.split,
        up=arguments.up,
        corrupted_prompts=arguments.corrupted_prompts,
    )
    metrics = ",".join(arguments.metrics or scoring.METRICS).replace(",", " ").split()
    with progress_bar():
        test_set = building.open_test_set(arguments.data, options)
        if arguments.export:
            exchange.write_test_set(arguments.export, test_set, overwrite=arguments.overwrite)
        else:
            scores = scoring.score(
                test_set, _methods(arguments, test_set), metrics, arguments.device
            )
    if arguments.export:
        counts = {task: len(makers) for task, makers in test_set.makers.items()}
        message = f"Wrote {sum(counts.values()):,} samples to {arguments.export}."
        print(json.dumps({"samples": counts}) if arguments.json else message)
        return
    summary = tables.summarise(test_set, scores)
    print(json.dumps(summary, indent=2) if arguments.json else tables.as_text(summary))
    if arguments.csv:
        scoring.write_csv(arguments.csv, scores, overwrite=arguments.overwrite)


def _run_punet(arguments: argparse.Namespace) -> None:
    others = ("predictions", "export", "csv", "metrics", "shuffle", "corrupted_prompts")
    usual = {"tasks": ["all"], "split": "test", "up": "z"}
    given = [name for name in others if getattr(arguments, name)]
    given += [name for name, value in usual.items() if getattr(arguments, name) != value]
    if given:
        raise InputError(f"--protocol punet takes no --{given[0].replace('_', '-')}.")
    from deform_studio.incontext.benchmark import building, punet
    from deform_studio.incontext.loading import load_model

    options = building.Options(limit=arguments.limit, seed=arguments.seed)
    shapes = punet.open_shapes(arguments.data)
    methods: dict[str, punet.Denoiser] = {}
    if not arguments.baselines_only:
        model = load_model(arguments.model, device=arguments.device)
        methods["model"] = lambda before, after, query: (
            model.predict(before, after, query, "own", force=True).points
        )
    if not arguments.no_baselines:
        methods["do nothing"] = lambda before, after, query: query
    with progress_bar():
        summary = punet.score(shapes, methods, options.limit, options.seed)
    print(json.dumps(summary, indent=2) if arguments.json else punet.as_text(summary))


def _check(arguments: argparse.Namespace) -> None:
    if arguments.export and arguments.csv:
        raise InputError("--export scores nothing, so there is no CSV. Run the two separately.")
    if arguments.export and not arguments.export.endswith(".npz"):
        raise InputError(
            f"The export is an .npz archive: name it {Path(arguments.export).stem}.npz."
        )
    if arguments.baselines_only and arguments.no_baselines:
        raise InputError("--baselines-only with --no-baselines leaves nothing to score.")
    inputs = filter(None, (arguments.data, arguments.model, arguments.predictions))
    read = {user_path(path).resolve() for path in inputs}
    for path in filter(None, (arguments.export, arguments.csv)):
        if check_writable(path, overwrite=arguments.overwrite).resolve() in read:
            raise InputError(f"{path} is also an input. Choose another name for the output.")


def _methods(arguments: argparse.Namespace, test_set: SampleSet) -> dict[str, Method]:
    from deform_studio.incontext.benchmark import exchange, methods

    chosen: dict[str, Method] = {}
    if arguments.predictions:
        predictions = exchange.read_predictions(arguments.predictions, test_set)
        for task in set(test_set.makers) - set(predictions):
            del test_set.makers[task]
        chosen["predictions"] = methods.stored_method(predictions)
    elif not arguments.baselines_only:
        from deform_studio.incontext.loading import load_model

        model = load_model(arguments.model, device=arguments.device)
        chosen["model"] = methods.model_method(model, test_set.shuffled)
    if not arguments.no_baselines:
        chosen |= {
            "do nothing": methods.do_nothing,
            "classical": methods.classical_method(test_set),
        }
    return chosen
