"""How soon the window appears, and how long each action freezes it apart from drawing.

xvfb-run -a python -m benchmarks.window [--points 1000000]
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

APPEAR = """
import os
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from deform_studio.gui.main_window import MainWindow
app = QApplication([])
window = MainWindow()
window.show()
QTest.qWaitForWindowExposed(window)
os._exit(0)
"""


def seconds_to_appear() -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", APPEAR], check=True)
    return time.perf_counter() - started


class Stopwatch:
    """Runs a window's event loop, and finds its longest turn, less the drawing in that turn."""

    def __init__(self) -> None:
        from PySide6.QtCore import QSettings, QStandardPaths
        from PySide6.QtWidgets import QApplication

        from deform_studio.gui.main_window import MainWindow
        from deform_studio.gui.widgets.canvas import Canvas

        self._drawing, paint = 0.0, Canvas.paintGL

        def timed_paint(canvas: Canvas) -> None:
            started = time.perf_counter()
            paint(canvas)
            canvas.context().functions().glFinish()
            self._drawing += time.perf_counter() - started

        Canvas.paintGL = timed_paint
        QStandardPaths.setTestModeEnabled(True)  # Keeps out of the user's recent files.
        self._app = QApplication([])
        QSettings().clear()
        self.window = MainWindow()
        self.window.resize(1366, 768)
        self.window.show()

    def time(self, name: str, action: Callable[[], object]) -> None:
        started, longest, turns_idle = time.perf_counter(), self._turn(action), 0
        while turns_idle < 3:
            longest = max(
                longest, self._turn(lambda: (time.sleep(0.002), self._app.processEvents()))
            )
            turns_idle = turns_idle + 1 if self.window.is_idle else 0
        print(f"{name:<34}{time.perf_counter() - started:>8.2f}{1000 * longest:>20.0f}", flush=True)

    def _turn(self, work: Callable[[], object]) -> float:
        self._drawing, started = 0.0, time.perf_counter()
        work()
        return time.perf_counter() - started - self._drawing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=1_000_000)
    count = parser.parse_args().points
    print(f"Window appears in {statistics.median(seconds_to_appear() for _ in range(3)):.2f} s\n")

    import deform_studio as ds
    from deform_studio.geometry.procedural import make_shape
    from deform_studio.geometry.sampling import sample_surface

    with tempfile.TemporaryDirectory() as folder:
        scan = Path(folder) / "scan.ply"
        ds.write(scan, ds.Cloud(sample_surface(make_shape("knot", 2), count).points))
        watch = Stopwatch()
        window, space = watch.window, watch.window.workspace
        window.files.path = Path(folder) / "work.dstudio"
        print(f"{'Action':<34}{'Done (s)':>8}{'Longest freeze (ms)':>20}")
        watch.time("First example", lambda: None)
        for task in ("densify", "label", "move"):
            watch.time(f"{task.title()} a sample", space.prompt.tiles[task].click)
        watch.time(f"Open and move {count:,} points", lambda: window.open([scan]))
        watch.time("Change the strength", lambda: space.prompt.strength.handle.setValue(60))
        watch.time("Colour by distance moved", lambda: space.views.colour.choose("moved"))
        watch.time("Morph", lambda: space.views.morph.setValue(50))
        watch.time("Orbit", lambda: space.views.link.drag_to(space.views.link.camera.orbited(9, 0)))
        watch.time("Save a studio file", window.files.save)
        watch.time("Undo", window.document.undo)
        watch.time("Redo", window.document.redo)
        watch.time("Change the theme", lambda: window.set_theme("light"))
        for tab in list(window.tabs.buttons)[1:]:
            watch.time(f"First visit to {tab}", window.tabs.buttons[tab].click)
        watch.time("Save again", window.files.save)
        window.close()


if __name__ == "__main__":
    main()
