"""The routes."""

import asyncio
import mimetypes
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, FastAPI, Form, Request
from fastapi import Path as InPath
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import FileResponse, HTMLResponse, Response, StreamingResponse
from starlette.staticfiles import StaticFiles

from mien.errors import InputError, MienError
from mien.media.kinds import MEDIA_SUFFIXES, START_BYTES, is_plain_photo, seconds_long
from mien.summary.pages import css_colours, page_of
from mien.web.archives import FIELDS
from mien.web.guard import Access, Guard
from mien.web.jobs import Jobs, UploadJob
from mien.web.service import Service
from mien.web.shapes import JobState, LiveFrame, Refusal, StudyFiles, StudyUpload, Table, Upload
from mien.web.studies import study_of
from mien.web.uploads import check_zip, is_zip, store

STATIC = Path(__file__).with_name("static")
LONG_VIDEO_S, LONGEST_WAIT_S = 30, 60
MOST_IN_MEMORY = 32 * 10**6
_BEARER = HTTPBearer(auto_error=False)  # for the schema; the guard checks it
_REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"model": Refusal, "description": description}
    for status, description in {
        400: "The request is malformed.",
        401: "The token is missing or wrong.",
        403: "The Host or the Origin is not this server's.",
        404: "There is no such job.",
        408: "The upload stalled.",
        413: "The upload, or what it unpacks to, is too large.",
        422: "A setting is wrong, or the file cannot be read.",
        429: "The queue is full, or too many rows are being kept.",
    }.items()
}


class _OneFile(APIRoute):
    """FastAPI would take a thousand files into memory, and then use the last."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def limited(request: Request) -> Response:
            if request.method == "POST":
                try:
                    await request.form(max_files=1, max_fields=24)
                except (ClientDisconnect, ValueError, LookupError) as error:
                    raise HTTPException(400, "the form is malformed, or was cut short") from error
            return await handle(request)

        return limited


def create_app(service: Service, jobs: Jobs, access: Access) -> FastAPI:
    pool = ThreadPoolExecutor(service.threads, "mien-photo")

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async def tidy() -> None:
            while True:
                await asyncio.sleep(5)
                jobs.expire()
                service.forget_idle_cameras()

        tidying = asyncio.create_task(tidy())
        yield
        tidying.cancel()

    # FastAPI's own pages of docs load scripts from other sites.
    app = FastAPI(title="mien", version=version("mien"), docs_url=None, redoc_url=None, lifespan=lifespan)
    app.include_router(_api(service, jobs, pool, access), responses=_REFUSALS)
    app.add_middleware(Guard, access=access)
    mimetypes.add_type("text/javascript", ".js")  # Windows's registry may say otherwise
    app.mount("/static", StaticFiles(directory=STATIC))

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(STATIC / "index.html")

    @app.get("/docs", include_in_schema=False)
    async def docs(request: Request) -> Response:
        return HTMLResponse(page_of("web/docs.html").render(api=app.openapi(), address=request.base_url))

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        """Whether the server is up. It needs no token."""
        return {"status": "ok"}

    @app.exception_handler(RequestValidationError)
    async def wrong_setting(_: Request, error: RequestValidationError) -> Response:
        return _json({"detail": "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())}, 422)

    @app.exception_handler(MienError)
    async def refused(_: Request, error: MienError) -> Response:
        return _json({"detail": error.reason if isinstance(error, InputError) else str(error)}, 422)

    return app


def _api(service: Service, jobs: Jobs, pool: ThreadPoolExecutor, access: Access) -> APIRouter:
    api = APIRouter(prefix="/v1", route_class=_OneFile, dependencies=[Depends(_BEARER)])

    async def in_pool(work: Callable[[], Any]) -> Any:
        return await asyncio.get_running_loop().run_in_executor(pool, work)

    async def submit(upload: Upload) -> tuple[UploadJob, bool]:
        """Also whether it is a long video."""
        work = service.work(upload, is_mat=(await _first_bytes(upload)).startswith(b"MATLAB"))
        folder = Path(tempfile.mkdtemp(dir=jobs.folder))

        def take() -> tuple[Path, float | None]:
            if is_zip(path := store(upload.file.file, work.name, folder)):
                check_zip(path, 2 * access.max_upload)
            return path, seconds_long(path) if work.runner.model.modality.kind_of(path) == "video" else None

        try:
            path, seconds = await asyncio.to_thread(take)
            job = jobs.start(work, path, is_video=seconds is not None)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        return job, (seconds or 0) > LONG_VIDEO_S

    def job_named(name: str) -> UploadJob:
        if not (job := jobs.get(name)):
            raise HTTPException(404, "no such job; it may have been deleted, or have expired")
        return job

    @api.post("/predict", responses={200: {"model": Table}, 202: {"model": JobState, "description": "A job began."}})
    async def predict(upload: Annotated[Upload, Form(media_type="multipart/form-data")], request: Request) -> Response:
        """The rows of one file. A video of over 30 s, or a file that takes a minute to read, becomes a job instead."""
        if is_plain_photo(await _first_bytes(upload)) and (upload.file.size or 0) <= MOST_IN_MEMORY:
            work = service.work(upload, is_mat=False)
            rows = await in_pool(lambda: list(work.rows(upload.file.file.read())))
            return _json({"rows": rows, **work.extras}, 422 if work.failure else 200)
        job, is_long = await submit(upload)
        ending = asyncio.wrap_future(job.future)
        for _ in range(0 if is_long else LONGEST_WAIT_S):
            await asyncio.wait([ending], timeout=1)
            if job.work.stopping.is_set():
                raise HTTPException(503, "the server is shutting down")
            if job.ended or await request.is_disconnected():
                jobs.drop(job)
                return _rows_of(job, 422 if job.work.failure else 200) if job.ended else Response(status_code=204)
        return _accepted(job)

    @api.post("/jobs", status_code=202, response_model=JobState)
    async def start_job(upload: Annotated[Upload, Form(media_type="multipart/form-data")]) -> Response:
        """Read a file in the background."""
        return _accepted((await submit(upload))[0])

    @api.get("/jobs/{job}")
    async def job_state(job: str) -> JobState:
        """How far a job has come."""
        return job_named(job).state

    @api.get("/jobs/{job}/rows", responses={200: {"model": Table}, 409: {"model": Refusal, "description": "Not yet."}})
    async def job_rows(job: str) -> Response:
        """The rows of a job that has ended, which are kept ten minutes. Any failure is their last row."""
        if not (found := job_named(job)).ended:
            raise HTTPException(409, "the job has not ended")
        return _rows_of(found, 200)

    @api.delete("/jobs/{job}", status_code=204)
    async def delete_job(job: str) -> None:
        """Cancel a job, or forget its rows."""
        jobs.drop(job_named(job))

    @api.post("/cameras/{camera}", responses={200: {"model": Table}})
    async def camera_frame(
        camera: Annotated[str, InPath(max_length=64)],
        sent: Annotated[LiveFrame, Form(media_type="multipart/form-data")],
    ) -> Response:
        """The rows of a live frame, with tracks. Choose a random name for the camera, and send one frame at a time."""
        if (sent.file.size or 0) > MOST_IN_MEMORY:
            raise HTTPException(413, f"a live frame is over {MOST_IN_MEMORY // 10**6} MB")
        return _json(await in_pool(lambda: service.camera_frame(camera, sent)))

    @api.post("/studies", responses={200: {"model": StudyFiles}})
    async def study(sent: Annotated[StudyUpload, Form(media_type="multipart/form-data")]) -> Response:
        """A study's report and tables, from its rows and events, as `mien summarize --events` makes them."""
        return _json(await asyncio.to_thread(study_of, sent, jobs.folder, 2 * access.max_upload))

    @api.get("/model")
    async def model() -> dict[str, Any]:
        """The model's label, classes, actions and colours, the most bytes of an upload, and the usual suffixes."""
        card = service.runner.model.card
        return {
            "model": service.runner.model.label,
            "classes": card.classes,
            "actions": card.action_names,
            "colours": css_colours(card.classes),
            "max_upload": access.max_upload,
            "suffixes": sorted(MEDIA_SUFFIXES.union(FIELDS.suffixes)),
        }

    return api


async def _first_bytes(upload: Upload) -> bytes:
    first = await upload.file.read(START_BYTES)
    await upload.file.seek(0)
    return first


def _json(content: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(content), status, headers, "application/json")


def _accepted(job: UploadJob) -> Response:
    return _json(job.state.model_dump(), 202, {"Location": f"/v1/jobs/{job.id}"})


def _rows_of(job: UploadJob, status: int) -> Response:
    async def chunks() -> AsyncIterator[bytes]:
        for chunk in job.read():
            yield chunk

    return StreamingResponse(chunks(), status, media_type="application/json")
