"""The built-in shapes, and the document that the window opens on."""

from dataclasses import replace

from deform_studio.document.by_example import ExampleState
from deform_studio.document.snapshot import SAMPLES, Entry, Snapshot
from deform_studio.geometry.procedural import make_shape

# Each sample's procedural family and seed.
RECIPES = {
    "Aeroplane": ("aeroplane", 4),
    "Animal": ("animal", 1),
    "Bracket": ("bracket", 4),
    "Chair": ("chair", 6),
    "Other chair": ("chair", 3),
    "Gear": ("gear", 6),
    "Guitar": ("guitar", 1),
    "Knot": ("knot", 2),
    "Lamp": ("lamp", 6),
    "Teapot": ("teapot", 0),
}
FIRST_QUERY = "Teapot"


def first_snapshot() -> Snapshot:
    """The samples, with one of them damaged and ready to be denoised."""
    shapes = {name: replace(make_shape(*recipe), name=name) for name, recipe in RECIPES.items()}
    library = tuple(Entry(shape, name, SAMPLES) for name, shape in shapes.items())
    return Snapshot(library, (ExampleState(query=shapes[FIRST_QUERY], damaged=True),))
