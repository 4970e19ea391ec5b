"""The commands, and the one place where errors become messages and exit statuses.

Each command imports what it needs when it is called, so that none waits for the others' libraries.
"""

import os

import click

from mien.cli import data, evaluate, explain, lightfield, models, predict, serve, studies, summarize, thermal, train
from mien.cli.messages import say
from mien.errors import MienError, ModelError, UsageError


@click.group(
    commands=[
        predict.predict,
        summarize.summarize,
        models.models,
        evaluate.evaluate,
        evaluate.adapt,
        data.data,
        explain.explain,
        serve.serve,
        studies.study,
        train.train,
        train.export,
        thermal.thermal,
        lightfield.lightfield,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="mien", message="mien %(version)s")
@click.pass_context
def app(context: click.Context) -> None:
    """Find faces and read their expressions, offline.

    Example: mien predict some/folder --out faces.csv --annotate out/
    """
    if context.invoked_subcommand != "predict":  # which first starts to load its graphs
        from mien.media.photo import lift_pillows_limit

        lift_pillows_limit()


def _reason(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) or "out of memory"


def run() -> int:
    """Run the command line, and return the exit status."""
    try:
        app(prog_name="mien")
    except SystemExit as ending:
        return int(ending.code or 0)
    except (MienError, OSError, MemoryError) as error:
        say(f"mien: {_reason(error)}")
        return 2 if isinstance(error, UsageError | ModelError) else 1
    except Exception as error:
        if os.environ.get("MIEN_DEBUG"):
            raise
        say(f"mien: unexpected {type(error).__name__}: {error} (set MIEN_DEBUG=1 for a traceback to report)")
        return 1
    return 0
