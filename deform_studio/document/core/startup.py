"""Loading big libraries on a thread, without stalling the window."""

import ctypes
import gc
import os
import sys
import threading
import time
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

# A thread that wants Python back waits this long for it, after each call into Qt or NumPy.
_SWITCH_EVERY_S = 0.001
_MODULES_IN_A_BIG_IMPORT = 40
# The first pictures need the system's library loader, which torch then keeps to itself a while.
_FIRST_PICTURES_S = 0.4
_starting = threading.Lock()


@cache
def favour_the_window() -> None:
    """Keep background work from holding the interpreter for long.

    A full garbage collection stops every thread, for 100 ms once torch or sfepy is in. Their
    objects live for good, so a collection that follows a big import sets all there is aside.
    """
    sys.setswitchinterval(_SWITCH_EVERY_S)
    modules = 0

    def set_aside(phase: str, facts: dict[str, int]) -> None:
        nonlocal modules
        grown = len(sys.modules) - modules >= _MODULES_IN_A_BIG_IMPORT
        if phase == "start" and facts["generation"] == 2 and grown:
            modules = len(sys.modules)
            gc.freeze()

    gc.callbacks.append(set_aside)


def start_torch() -> None:
    """Load torch, in a background job."""
    with _starting:
        if sys.platform != "win32" and "torch" not in sys.modules:
            time.sleep(_FIRST_PICTURES_S)
            _open_torch_libraries()
        import_module("deform_studio.nn.device")


def _open_torch_libraries() -> None:
    """An import holds the interpreter while they start, for 300 ms. A foreign call does not.

    This is torch's own order, and on Windows its own way. What fails here is left to the import.
    """
    spec = find_spec("torch")
    if spec is None or spec.origin is None:
        return
    dlopen = ctypes.CDLL(None).dlopen
    dlopen.restype = ctypes.c_void_p
    suffix = ".dylib" if sys.platform == "darwin" else ".so"
    for name, scope in (("libtorch_global_deps", os.RTLD_GLOBAL), ("libtorch", os.RTLD_LOCAL)):
        library = Path(spec.origin).with_name("lib") / (name + suffix)
        if not dlopen(os.fsencode(library), os.RTLD_NOW | scope):
            return
