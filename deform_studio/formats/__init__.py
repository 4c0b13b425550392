"""Reading and writing shapes, one module a format family."""

from deform_studio.formats.files import READABLE, WRITABLE, read, read_all, write

__all__ = ["READABLE", "WRITABLE", "read", "read_all", "write"]
