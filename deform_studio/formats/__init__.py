"""Reading and writing shapes, one module a format family."""

from deform_studio.formats.families import READABLE, WRITABLE
from deform_studio.formats.files import check_destination, read, read_all, write

__all__ = ["READABLE", "WRITABLE", "check_destination", "read", "read_all", "write"]
