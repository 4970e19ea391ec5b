"""mien serve"""

import logging
import os
import signal
import sys
import tempfile
from pathlib import Path

import click

from mien.cli.messages import say
from mien.cli.options import device_option, model_option
from mien.errors import UsageError, needs_extra


@click.command()
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="Any other than 127.0.0.1 needs a token.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, metavar="N", help="8000 by default; 0 for any.")
@click.option("--token", envvar="MIEN_TOKEN", metavar="SECRET", help="Better set MIEN_TOKEN, which others cannot see.")
@click.option("--allow-host", multiple=True, metavar="NAME", help="A name that clients reach it by. May repeat.")
@click.option(
    "--max-upload",
    type=click.FloatRange(0.001, 10**7),
    default=1000,
    metavar="MB",
    help="The size of the largest upload; 1000 by default.",
)
@click.option(
    "--max-queue",
    type=click.IntRange(min=1),
    default=32,
    metavar="N",
    help="The most uploads, and the most jobs, at once; 32 by default.",
)
@click.option("--no-browser", is_flag=True, help="Do not open the page.")
@model_option
@click.option("--jobs", type=click.IntRange(min=1), metavar="N", help="Photos at once; by default one for each core.")
@device_option
def serve(
    host: str,
    port: int,
    token: str | None,
    allow_host: tuple[str, ...],
    max_upload: float,
    max_queue: int,
    no_browser: bool,
    model: str,
    jobs: int | None,
    device: str,
) -> None:
    """Open a page to drop files on, with an HTTP API behind it. Ctrl-C ends it.

    Example: mien serve --port 8080
    """
    with needs_extra("web"):
        import python_multipart  # noqa: F401
        import uvicorn

        from mien.web.app import create_app
        from mien.web.guard import Access
        from mien.web.jobs import Jobs
        from mien.web.service import Service
    import socket

    import cv2

    access = Access(host, token or None, allow_host, round(max_upload * 10**6), max_queue)
    cv2.setNumThreads(1)  # each photo has one core
    service = Service(model, device, jobs)
    folder = click.get_current_context().with_resource(
        tempfile.TemporaryDirectory(prefix="mien-", ignore_cleanup_errors=True)
    )
    app = create_app(service, queue := Jobs(Path(folder), min(service.threads, 4), max_queue), access)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UsageError(f"cannot listen on {host}, port {port}: {error.strerror}; try another --port") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it; else replies wait 40 ms
    name = "localhost" if host in ("0.0.0.0", "::", "") else f"[{host}]" if ":" in host else host
    say(f"mien is at {(address := f'http://{name}:{listener.getsockname()[1]}')}; Ctrl-C ends it.")
    # Without a screen, a text browser would take over the terminal.
    has_screen = sys.platform in ("win32", "darwin") or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)
    if not no_browser and has_screen and sys.stderr.isatty():
        import webbrowser

        webbrowser.open(address)
    logging.getLogger("python_multipart").setLevel(logging.ERROR)  # the client is told
    options = uvicorn.Config(app, log_level="error", server_header=False, ws="none", timeout_graceful_shutdown=5)

    class Server(uvicorn.Server):
        def handle_exit(self, *_: object) -> None:
            """Uvicorn's own would end the process by the same signal, before the uploads are removed."""
            queue.close()
            self.should_exit = True

    server = Server(options)
    if hasattr(signal, "SIGHUP"):  # the terminal is closed
        signal.signal(signal.SIGHUP, server.handle_exit)
    server.run([listener])
