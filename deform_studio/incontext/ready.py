"""Running the gallery's ready prompts, for the window, the command and Python alike."""

from dataclasses import replace
from functools import cache

from numpy.typing import ArrayLike

from deform_studio.geometry.shapes import UP, Shape, as_shape
from deform_studio.incontext import gallery
from deform_studio.incontext.loading import load_model
from deform_studio.incontext.model import Model, Prediction

_shipped_model = cache(load_model)


def apply_task(
    task: str,
    query: Shape | ArrayLike,
    strength: float | None = None,
    *,
    up: str | None = None,
    count: int | None = None,
    model: Model | None = None,
    force: bool = False,
) -> Prediction:
    """Do one of `gallery.TASKS` to a shape. By default the strength, from 0 to 1, suits it."""
    query = as_shape(query, "The query")
    prompt = gallery.prompt_for(task, query, strength, up)
    # The ground is found along a shape's own up axis.
    turned = (
        replace(query, metadata=query.metadata | {UP: up}) if up and task == "ground" else query
    )
    prediction = (model or _shipped_model()).apply(
        prompt.before, prompt.after, turned, "own", count, force=force
    )
    method = f"{prediction.explanation.method} The prompt is a built-in shape, and not your own."
    prediction = replace(
        prediction, explanation=replace(prediction.explanation, method=method.strip())
    )
    if turned is query:
        return prediction
    return replace(prediction, shape=replace(prediction.shape, metadata=query.metadata))


def denoise(
    cloud: Shape | ArrayLike, strength: float | None = None, *, model: Model | None = None
) -> Shape:
    """The cloud without its noise and outliers. By default the strength follows its own noise."""
    return _unexplained("denoise", cloud, strength, None, model)


def densify(
    cloud: Shape | ArrayLike,
    strength: float | None = None,
    *,
    count: int | None = None,
    model: Model | None = None,
) -> Shape:
    """The cloud with 2 (at strength 0) to 16 times the points, or with `count` of them."""
    return _unexplained("densify", cloud, strength, count, model)


def _unexplained(
    task: str,
    query: Shape | ArrayLike,
    strength: float | None,
    count: int | None,
    model: Model | None,
) -> Shape:
    """For a small cloud, measuring the trust would take longer than the answer."""
    query = as_shape(query, "The query")
    prompt = gallery.prompt_for(task, query, strength, None)
    return (model or _shipped_model()).predict(prompt.before, prompt.after, query, "own", count)
