"""The commands, and the one place where errors become messages and exit statuses."""

import os
import sys

import typer
from PIL import Image

from mien.cli import models, predict, train
from mien.cli.messages import say
from mien.errors import MienError, ModelError, UsageError

app = typer.Typer(
    help="Find faces and read their expressions, offline.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (predict.predict, models.models, models.evaluate, train.train, train.export):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"mien {version('mien')}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_show_version, is_eager=True, help="Show the version."),
) -> None:
    # This process is ours, and Pillow's limit lies below what cameras make. read_photo has its own.
    Image.MAX_IMAGE_PIXELS = None


def main() -> None:
    try:
        app(prog_name="mien")
    except (MienError, OSError, MemoryError) as error:
        say(f"mien: {str(error) or 'out of memory'}")
        sys.exit(2 if isinstance(error, UsageError | ModelError) else 1)
    except SystemExit as ending:
        if ending.code == 130:
            sys.stdout.flush()
            os._exit(130)  # outputs are closed by now, and a worker may be stuck in a decoder
        raise
