"""Maps the top-level models/ and resources/ into the package; the rest is in pyproject.toml."""

from setuptools import find_packages, setup

DATA = {"deform_studio.models": "models", "deform_studio.resources": "resources"}

setup(
    packages=[*find_packages(include=["deform_studio*"]), *DATA],
    package_dir={"deform_studio": "deform_studio", **DATA},
    package_data={package: ["**/*"] for package in DATA},
    exclude_package_data={package: ["__pycache__/*"] for package in DATA},
)
