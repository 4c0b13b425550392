"""Medit's text meshes, as Mmg, TetGen and FreeFEM write them."""

from pathlib import Path

from deform_studio.formats import cells, text
from deform_studio.formats.contents import Contents
from deform_studio.formats.limits import check_cells, check_points
from deform_studio.formats.stream import Stream, cut_short
from deform_studio.runtime.errors import InputError

_ELEMENTS = {
    "edges": ("line", 2),
    "edgesp2": ("line", 3),
    "triangles": ("triangle", 3),
    "trianglesp2": ("triangle", 6),
    "quadrilaterals": ("quad", 4),
    "quadrilateralsq2": ("quad", 9),
    "tetrahedra": ("tetra", 4),
    "tetrahedrap2": ("tetra", 10),
    "pyramids": ("pyramid", 5),
    "prisms": ("wedge", 6),
    "pentahedra": ("wedge", 6),
    "hexahedra": ("hexahedron", 8),
    "hexaedra": ("hexahedron", 8),
    "hexahedraq2": ("hexahedron", 27),
}


def read(path: Path) -> list[Contents]:
    stream = Stream(text.without_comments(text.load_text(path)))
    if not stream.word().lower().startswith("meshversionformatted"):
        raise InputError("it is not a Medit mesh: it does not begin with MeshVersionFormatted.")
    stream.skip_numbers()
    contents, blocks, labelled, dimension = None, [], [], 3
    while (word := stream.word().lower()) not in ("end", ""):
        if word == "dimension":
            dimension = int(stream.word())
        elif word == "vertices":
            contents = _read_vertices(stream, dimension)
        elif word in _ELEMENTS:
            kind, size = _ELEMENTS[word]
            count = check_cells(int(stream.word()))
            table = stream.take("i8", count * (size + 1), word).reshape(count, size + 1)
            blocks.append((kind, table[:, :-1] - 1))
            labelled += [word] if (table[:, -1] != table[:1, -1]).any() else []
        elif word.startswith(tuple(_ELEMENTS)) and word[-1].isdigit():
            raise InputError(f"it has {word}, which cannot be used. Mesh it with order 1 or 2.")
        elif not word[0].isalpha():
            raise InputError(f"it is damaged: {word[:40]!r} stands where a keyword should.")
        else:  # corners, ridges, normals and the like
            stream.skip_numbers()
    if contents is None or not (word or blocks):
        raise cut_short("vertices or elements")
    if not word and all(kind in ("line", "triangle", "quad") for kind, _ in blocks):
        contents.notes.append("It has neither tetrahedra nor an End, so it may be cut short.")
    contents.notes += cells.note_cell_data(f"references of {name}" for name in labelled)
    return [cells.with_cells(contents, blocks)]


def _read_vertices(stream: Stream, dimension: int) -> Contents:
    if dimension not in (2, 3):
        raise InputError(f"it is damaged: it has {dimension} dimensions.")
    count = check_points(int(stream.word()))
    table = stream.take("f8", count * (dimension + 1), "vertices").reshape(count, dimension + 1)
    references = text.whole(table[:, -1])
    if dimension == 2:
        table[:, 2] = 0
    return Contents(table[:, :3], {"reference": references} if references.any() else {})
