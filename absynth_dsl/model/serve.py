"""A model over HTTP. A request brings its picture along: no path or address in it is ever opened."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import uvicorn
from fastapi import FastAPI, HTTPException, Query, Request
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect

from absynth_dsl.core import PartPose, Rect
from absynth_dsl.errors import AbsynthError
from absynth_dsl.imaging.crops import parsed_rect
from absynth_dsl.imaging.photos import TooManyPixels, Upload, read_header, read_photo
from absynth_dsl.model.model import Model, load_model
from absynth_dsl.model.results import Result
from absynth_dsl.pose.inputs import CameraFile
from absynth_dsl.progress import Progress

MOST_BYTES, MOST_PIXELS = 64 * 2**20, 50_000_000
MOST_WAITING = 64  # requests, each of which holds its picture's bytes
UPLOAD_SECONDS = 60
_BINARY = {"type": "string", "format": "binary"}
_BODY = {
    "application/octet-stream": {"schema": _BINARY},
    "multipart/form-data": {
        "schema": {"type": "object", "properties": {"file": _BINARY, "depth": _BINARY}, "required": ["file"]}
    },
}
_REFUSALS: dict[int | str, dict[str, Any]] = {
    400: {"description": "There is no readable picture, or it does not suit the calibration or its depth."},
    408: {"description": f"The upload took more than {UPLOAD_SECONDS} seconds."},
    413: {"description": f"The picture has more than {MOST_BYTES >> 20} MiB or {MOST_PIXELS:,} pixels."},
    503: {"description": f"{MOST_WAITING} requests are waiting already."},
}


class Detection(BaseModel):
    file_name: str
    class_name: str = Field(alias="class")
    part: str | None = Field(None, description="From a second stage, or by the best fit of a pose.")
    score: float = Field(description="The probability that a part is there; of a classifier, that of the class.")
    class_scores: dict[str, float] | None = Field(None, description="The likeliest classes, which share 1.")
    bbox: tuple[float, float, float, float] | None = Field(None, description="x, y, width and height in pixels.")
    segmentation: dict[str, Any] | None = Field(None, description="A segmenter's mask, as COCO's RLE.")
    pose: PartPose | None = Field(None, description="From the CAD file's frame to the camera's, in mm, with its fit.")
    visible_fraction: float | None = Field(None, description="With a pose.")
    pick_order: int | None = Field(None, description="With a pose: from 1.")
    keypoints: dict[str, tuple[float, float, int]] | None = Field(None, description="With a pose: x, y and visibility.")
    obb: tuple[tuple[float, float], ...] | None = Field(
        None, description="An oriented box's corners, by a mask or pose."
    )


class Health(BaseModel):
    status: str
    task: str
    classes: tuple[str, ...]


def application(model: Model) -> FastAPI:
    """FastAPI's own pages of documentation are left out, since they load scripts from the internet."""
    no_telemetry: Any = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)
    app = FastAPI(
        title="AbSynth", version=version("absynth"), docs=None, max_body_size=MOST_BYTES, telemetry=no_telemetry
    )
    inference = ThreadPoolExecutor(1)  # one picture at a time uses every core, and bounds the memory
    places = asyncio.Semaphore(MOST_WAITING)

    def detect(uploads: list[Upload], min_score: float | None, roi: Rect | None, scale: float) -> list[dict[str, Any]]:
        found = model(read_photo(uploads[0]), min_score, roi, depth=next(iter(uploads[1:]), None), depth_scale=scale)
        return Result(uploads[0].name, found, model.task.has_boxes).rows()

    @app.get("/health")
    async def health() -> Health:
        return Health(status="ok", task=model.card.task, classes=model.classes)

    @app.post(
        "/predict",
        response_model=list[Detection],
        response_model_exclude_none=True,
        responses=_REFUSALS,
        openapi_extra={"requestBody": {"required": True, "content": _BODY}},
    )
    async def predict(
        request: Request,
        min_score: Annotated[float | None, Query(ge=0, le=1, description="The least score.")] = None,
        roi: Annotated[str | None, Query(description="X,Y,W,H of all that is to be looked at.")] = None,
        depth_scale: Annotated[float, Query(gt=0, description="Millimetres for each unit of the depth.")] = 1,
    ) -> list[dict[str, Any]]:
        """The detections in a picture, best first. The body is the picture's file, or a form with it and perhaps its
        `depth`."""
        if places.locked():
            raise HTTPException(503, _REFUSALS[503]["description"], {"Retry-After": "1"})
        try:
            async with places:
                window = None if roi is None else parsed_rect(roi)
                uploads = await asyncio.wait_for(_received(request), UPLOAD_SECONDS)
                for upload in uploads:
                    await run_in_threadpool(_check_pixels, upload)
                return await asyncio.wrap_future(inference.submit(detect, uploads, min_score, window, depth_scale))
        except TimeoutError:
            raise HTTPException(408, _REFUSALS[408]["description"]) from None
        except (AbsynthError, ClientDisconnect) as error:
            raise HTTPException(400, str(error)) from error

    return app


async def _received(request: Request) -> list[Upload]:
    """The picture, and its depth if it has one."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return [Upload("picture", await request.body())]
    async with request.form(max_files=2) as form:
        sent = [(key, own) for key, own in form.multi_items() if isinstance(own, UploadFile)]
        if sum(key != "depth" for key, _ in sent) != 1:
            raise AbsynthError("the form has no file, or more than one beside `depth`")
        sent.sort(key=lambda pair: pair[0] == "depth")
        return [Upload(file.filename or "picture", await file.read()) for _, file in sent]


def _check_pixels(upload: Upload) -> None:
    try:
        width, height = read_header(upload).size
    except TooManyPixels:
        width = height = MOST_PIXELS
    if width * height > MOST_PIXELS:
        raise HTTPException(413, _REFUSALS[413]["description"])


def serve(
    run: Path | str,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    size: int | None = None,
    camera: CameraFile | None = None,
    device: str = "auto",
    progress: Progress | None = None,
) -> None:
    """Until it is interrupted. The port 0 takes any free one. `camera` is a calibration, for poses."""
    app = application(load_model(run, device, size=size, camera=camera))
    host = host or "127.0.0.1"  # to a socket, none means all
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise AbsynthError(f"cannot listen on {host}, port {port}: {error}") from error
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        (progress or Progress()).note(f"Serving on {address}: POST /predict, GET /health, GET /openapi.json")
        uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=10)).run([listener])
