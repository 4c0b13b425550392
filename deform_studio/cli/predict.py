"""`deform-studio predict`."""

import argparse
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from deform_studio.cli.progress_bar import progress_bar
from deform_studio.runtime.errors import InputError, StudioError
from deform_studio.runtime.paths import user_path

if TYPE_CHECKING:
    from deform_studio.geometry.shapes import Shape
    from deform_studio.incontext.model import Model

TASKS = ("densify", "denoise", "thin", "ground", "move", "bend", "twist", "taper", "stretch")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("queries", nargs="+", type=Path, metavar="QUERY", help="files, or folders of them")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "--prompt",
        nargs=2,
        action="append",
        metavar=("BEFORE", "AFTER"),
        help="your own example; give it again for more",
    )
    source.add_argument("--task", type=str.lower, choices=TASKS, help="a ready example")
    source.add_argument(
        "--labels",
        action="append",
        metavar="EXAMPLE",
        help="a shape that is labelled, wholly or by a few strokes; give it again for more",
    )
    add(
        "--field",
        metavar="NAME",
        help="which field of --labels holds them; by default part, or else classification",
    )
    add(
        "-o", "--out", required=True, metavar="PATH", help="a file, or a folder for several queries"
    )
    add("--format", metavar="SUFFIX", help="for a folder; by default each query's own, or ply")
    add("--strength", type=float, help="of --task, from 0 to 1; by default it suits each query")
    add(
        "--up",
        type=str.lower,
        choices=("x", "y", "z"),
        help="the axis of --task; by default y for OBJ and glTF, and otherwise z",
    )
    add(
        "--frame",
        choices=("auto", "shared", "own"),
        default="auto",
        help="whether --prompt and the query lie in one coordinate system",
    )
    add("--count", type=int, metavar="N", help="how many points the answer has")
    add("--force", action="store_true", help="answer even if the edit cannot be followed")
    add("--model", metavar="PATH", help="weights, a run folder or the authors' checkpoint")
    add("--device", help="cpu, cuda or mps; by default the fastest")
    add("--figure", metavar="PNG", help="also draw the prompt, the query and the answer")
    add("--overwrite", action="store_true", help="replace files that exist")


def run(arguments: argparse.Namespace) -> int:
    from deform_studio.incontext.loading import load_model

    jobs, several = _plan(arguments)
    prompt = _read_prompt(arguments)
    model = load_model(arguments.model, arguments.device)
    if not several:
        _predict(model, prompt, *jobs[0], arguments)
        return 0
    failures = []
    for number, (query, out) in enumerate(jobs, 1):
        print(f"[{number}/{len(jobs)}] ", end="", flush=True)
        try:
            out.parent.mkdir(parents=True, exist_ok=True)
            _predict(model, prompt, query, out, arguments)
        except (StudioError, OSError) as error:
            print(f"{query} failed.")
            failures.append(f"  {query}: {error}")
    if failures:
        raise InputError("\n".join([f"{len(failures)} of {len(jobs)} files failed:", *failures]))
    return 0


def _read_prompt(arguments: argparse.Namespace) -> "list[tuple[Shape, Shape]]":
    """The user's own examples, or none for a ready prompt."""
    from deform_studio.formats import read
    from deform_studio.incontext.prompts import label_pair

    if not arguments.labels:
        return [(read(before), read(after)) for before, after in arguments.prompt or ()]
    shapes = [read(path) for path in arguments.labels]
    classified = "classification" in shapes[0].fields and "part" not in shapes[0].fields
    field = arguments.field or ("classification" if classified else "part")
    for path, shape in zip(arguments.labels, shapes, strict=True):
        if field not in shape.fields:
            others = f"Choose one with --field: {', '.join(shape.fields)}."
            advice = others if shape.fields else "Paint parts on it in the window, under Label."
            raise InputError(f"{path} has no field {field!r}. {advice}")
    pairs = [label_pair(shape, field) for shape in shapes]
    if field == "classification":
        return pairs
    as_parts = []
    for before, after in pairs:
        bare, _ = label_pair(before, "part")
        as_parts.append((bare, replace(after, fields=bare.fields | {"part": after.fields[field]})))
    return as_parts


def _plan(arguments: argparse.Namespace) -> tuple[list[tuple[Path, Path]], bool]:
    """Each query with its destination, and whether --out is a folder."""
    from deform_studio.formats import WRITABLE, check_destination
    from deform_studio.training.data.packs import shape_files

    if not arguments.task and arguments.strength is not None:
        raise InputError("--strength goes with --task. Your own prompt shows its strength itself.")
    if arguments.field and not arguments.labels:
        raise InputError("--field goes with --labels.")
    out, queries = user_path(arguments.out), [user_path(one) for one in arguments.queries]
    writable = {suffix for family in WRITABLE.values() for suffix in family}
    named = [
        (file, file.relative_to(query) if query.is_dir() else Path(file.name))
        for query in queries
        for file in (shape_files(query) if query.is_dir() else [query])
        if not _is_earlier_answer(file, query, out)
    ]
    if len(queries) == 1 and not queries[0].exists():
        raise InputError(f"Cannot read {queries[0]}: it does not exist.")
    if not named:
        raise InputError(f"There are no shape files in {', '.join(map(str, queries))}.")
    if arguments.figure:
        from deform_studio.rendering.figure import check_picture

        if len(named) > 1:
            raise InputError(f"--figure draws one query, and there are {len(named)}.")
        check_picture(arguments.figure, overwrite=arguments.overwrite)
    if len(named) == 1 and not (out.is_dir() or queries[0].is_dir() or arguments.out[-1:] in "/\\"):
        check_destination(out, overwrite=arguments.overwrite)
        return [(queries[0], out)], False
    if out.is_file() or (out.suffix.lower() in writable and not out.is_dir()):
        raise InputError(f"For several queries, --out must be a folder, not {out}.")
    chosen = "." + arguments.format.lower().lstrip(".") if arguments.format else None
    if chosen and chosen not in writable:
        raise InputError(f"--format must be one of {', '.join(sorted(writable))}, not {chosen}.")
    # STL and OBJ cannot hold the cloud that a mesh may become, or the labels that it may gain.
    keeps = writable - {".stl", ".obj"}
    jobs = []
    for file, name in named:
        usual = name.suffix if name.suffix.lower() in keeps else ".ply"
        jobs.append((file, out / name.with_suffix(chosen or usual)))
    target, uses = Counter(target for _, target in jobs).most_common(1)[0]
    if uses > 1:
        raise InputError(
            f"{uses} queries would be saved as {target}. Rename them, or run them apart."
        )
    return jobs, True


def _is_earlier_answer(file: Path, folder: Path, out: Path) -> bool:
    """Whether a file found in a folder lies in an output folder within it."""
    out = out.resolve()
    return folder.resolve() in out.parents and out in file.resolve().parents


def _predict(
    model: "Model",
    prompt: "list[tuple[Shape, Shape]]",
    file: Path,
    out: Path,
    arguments: argparse.Namespace,
) -> None:
    from deform_studio.formats import check_destination, read, write
    from deform_studio.incontext import gallery, ready
    from deform_studio.incontext.model import Refusal

    check_destination(out, overwrite=arguments.overwrite)
    task, up, count, force = arguments.task, arguments.up, arguments.count, arguments.force
    with progress_bar():
        query = read(file)
        try:
            if prompt:
                befores, afters = zip(*prompt, strict=True)
                prediction = model.apply(
                    befores, afters, query, arguments.frame, count, force=force
                )
            else:
                shown = gallery.prompt_for(task, query, arguments.strength, up)
                prompt = [(shown.before, shown.after)]
                prediction = ready.apply_task(
                    task, query, shown.strength, up=up, count=count, model=model, force=force
                )
        except Refusal as refusal:
            raise InputError(f"{refusal} Give --force to answer all the same.") from None
        left_out = write(out, prediction.shape, overwrite=arguments.overwrite)
    explanation = prediction.explanation
    print(f"{file} -> {out}: {prediction.shape.describe()}. {prediction.summary}")
    if prediction.report:
        print(f"  {prediction.report}")
    if not task:
        print(f"  Trust: {explanation.fidelity:.0%}. {explanation.method}".rstrip())
    if arguments.prompt:
        place = "the prompt's coordinates" if prediction.frame == "shared" else "its own frame"
        print(f"  The query was taken in {place} (--frame {prediction.frame}).")
    elif task == "denoise" and arguments.strength is None and shown.strength == 0:
        print("  The query looks clean already. Give --strength to denoise it all the same.")
    for note in filter(
        None, (explanation.warning, *query.notes, *prediction.shape.notes, *left_out)
    ):
        print(f"  {note}", file=sys.stderr)
    if arguments.figure:
        from deform_studio.rendering.example import write_example_figure

        write_example_figure(
            arguments.figure, *prompt[0], query, prediction, overwrite=arguments.overwrite
        )
