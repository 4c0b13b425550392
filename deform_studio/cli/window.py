"""`deform-studio [FILE ...]`: the window."""

import argparse
import os
import sys
from pathlib import Path

from deform_studio.runtime.errors import InputError, StudioError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="shapes, or a .dstudio file")


def run(arguments: argparse.Namespace) -> int:
    for name in arguments.files:
        if not Path(name).expanduser().exists():
            raise InputError(f"{name} is neither a file nor a command. See deform-studio --help.")
    if sys.platform == "linux":
        if not os.environ.get("DISPLAY"):
            raise StudioError(
                "The window needs a display, and DISPLAY is not set. The commands in "
                "deform-studio --help need none, and `deform-studio demo` writes pictures."
            )
        # VTK needs X11, which a Wayland desktop provides through XWayland.
        os.environ["QT_QPA_PLATFORM"] = "xcb"
    from deform_studio.gui.app import run_window

    return run_window(arguments.files)
