"""The colours of the window, its views and its figures."""

from dataclasses import dataclass
from importlib.resources import files

FONT_FILES = {
    weight: str(files("deform_studio.resources") / "fonts" / f"Inter-{weight}.otf")
    for weight in ("Regular", "SemiBold")
}


@dataclass(frozen=True)
class Theme:
    name: str
    window: str
    panel: str
    view: str
    control: str
    hover: str
    line: str
    text: str
    muted: str
    accent: str
    accent_soft: str
    on_accent: str
    good: str
    caution: str
    danger: str
    shape: str


DARK = Theme(
    "dark",
    window="#101216",
    panel="#181b21",
    view="#1f232b",
    control="#262b34",
    hover="#313743",
    line="#2c313b",
    text="#e6e9ef",
    muted="#949cab",
    accent="#4f8cff",
    accent_soft="#22334f",
    on_accent="#ffffff",
    good="#4cc38a",
    caution="#f0b252",
    danger="#ff7373",
    shape="#b4c0d3",
)
LIGHT = Theme(
    "light",
    window="#e7eaef",
    panel="#f7f8fa",
    view="#ffffff",
    control="#e9ecf1",
    hover="#dce1e9",
    line="#d8dce4",
    text="#1b2029",
    muted="#5f6979",
    accent="#2463e0",
    accent_soft="#dbe7fd",
    on_accent="#ffffff",
    good="#18794e",
    caution="#a15c00",
    danger="#c92a2a",
    shape="#a7b4c8",
)
THEMES = {theme.name: theme for theme in (DARK, LIGHT)}


def rgb(colour: str) -> tuple[float, float, float]:
    """A "#rrggbb" colour as three numbers from 0 to 1."""
    red, green, blue = (value / 255 for value in bytes.fromhex(colour[1:]))
    return red, green, blue
