"""The `bodyveil` command. Each command imports the library inside its function, so that help is instant."""

import io
import sys

import typer

from bodyveil.cli import (
    attack_bmi,
    attack_keypoints,
    audit,
    check,
    models,
    protect,
    reproduce_bmi,
    reproduce_shape,
    serve,
    train_bmi,
)
from bodyveil.cli.shell import say
from bodyveil.errors import BodyveilError, UsageError
from bodyveil.protection.workers.collector import collect_seldom

app = typer.Typer(
    help="See what a photo gives away about a body, protect it, and prove that on the saved file.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
attack = typer.Typer(help="Run the papers' attacks, and stronger ones, on photos.", no_args_is_help=True)
reproduce = typer.Typer(help="Make the papers' tables and figures.", no_args_is_help=True)

app.command("protect", cls=protect.Command)(protect.command)
app.command("check")(check.command)
app.command("models")(models.command)
app.command("train-bmi")(train_bmi.command)
app.command("audit")(audit.command)
app.command("serve")(serve.command)
app.add_typer(attack, name="attack")
app.add_typer(reproduce, name="reproduce")
attack.command("bmi")(attack_bmi.command)
attack.command("keypoints")(attack_keypoints.command)
reproduce.command("bmi")(reproduce_bmi.command)
reproduce.command("shape")(reproduce_shape.command)


def main() -> None:
    collect_seldom()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(
            errors="backslashreplace"
        )  # a file's name need not fit the terminal's encoding
    try:
        app(prog_name="bodyveil")
    except (BodyveilError, OSError) as error:
        say(f"bodyveil: {error}", error=True)
        sys.exit(2 if isinstance(error, UsageError) else 1)
