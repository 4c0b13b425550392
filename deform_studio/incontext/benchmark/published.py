"""The figures in the DeformPIC paper (its Tables 1, 2, 5 and 6), by task, method and metric."""

Figures = dict[str, dict[str, dict[str, dict[str, float]]]]


def _by_level(*values: float) -> dict[str, float]:
    return dict(zip(("L1", "L2", "L3", "L4", "L5", "mean"), values, strict=True))


def _row(chamfer: dict[str, float], fscore: float, emd: float) -> dict[str, dict[str, float]]:
    return {"chamfer": chamfer, "fscore": {"mean": fscore}, "emd": {"mean": emd}}


def _out_of_domain(ours: tuple[float, ...], earlier: tuple[float, ...]) -> Figures:
    tasks = ("reconstruction", "denoising", "registration")
    return {
        task: {"DeformPIC": {"chamfer": {"mean": a}}, "PIC-Cat": {"chamfer": {"mean": b}}}
        for task, a, b in zip(tasks, ours, earlier, strict=True)
    }


_FIGURES: dict[str, Figures] = {
    "ShapeNet": {
        "reconstruction": {
            "DeformPIC": _row(_by_level(2.2, 2.3, 2.5, 2.8, 3.9, 2.7), 57.98, 37.01),
            "PIC-Cat": _row(_by_level(3.2, 3.6, 4.6, 4.9, 5.5, 4.3), 38.36, 56.30),
        },
        "denoising": {
            "DeformPIC": _row(_by_level(2.8, 3.3, 3.6, 3.8, 3.9, 3.5), 49.95, 47.32),
            "PIC-Cat": _row(_by_level(3.9, 4.6, 5.3, 6.0, 6.8, 5.3), 33.06, 52.89),
        },
        "registration": {
            "DeformPIC": _row(_by_level(1.9, 1.9, 1.9, 2.0, 2.1, 2.0), 66.04, 24.05),
            "PIC-Cat": _row(_by_level(10.0, 11.4, 13.8, 16.9, 18.6, 14.1), 26.98, 75.14),
        },
        "partsegmentation": {
            "DeformPIC": {"miou": {"mean": 83.9}},
            "PIC-Cat": {"miou": {"mean": 79.0}},
        },
    },
    "ModelNet40": _out_of_domain((3.4, 3.9, 2.3), (7.4, 6.9, 16.2)),
    "ScanObjectNN": _out_of_domain((4.0, 5.0, 2.0), (10.6, 9.2, 20.2)),
}


def published_for(data_name: str) -> tuple[str, Figures]:
    """The published benchmark that a data set is named after, or else the main one."""
    named = [name for name in _FIGURES if name.lower()[:8] in data_name.lower()]
    benchmark = named[0] if named else "ShapeNet"
    return f"{benchmark} In-Context", _FIGURES[benchmark]
