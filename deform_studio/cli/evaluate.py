"""`deform-studio evaluate`: each model has its own module of options."""

import argparse
from importlib import import_module

_MODELS = {
    "deformpic": "the in-context benchmark: reconstruction, denoising, registration and parts",
    "physics": "how well the physics encoder's features tell shapes and parts apart",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    models = parser.add_subparsers(required=True, metavar="{deformpic,physics}")
    for name, summary in _MODELS.items():
        command = import_module(f"deform_studio.cli.evaluate_{name}")
        options = models.add_parser(name, help=summary, description=f"Score {summary}.")
        command.add_arguments(options)
        options.set_defaults(evaluate=command.run)


def run(arguments: argparse.Namespace) -> int | None:
    return arguments.evaluate(arguments)
