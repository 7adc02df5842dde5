"""The floor: a FastAPI and httpx proxy that only parses and forwards. `python -m benchmarks.floor PORT UPSTREAM`."""

import sys

import httpx
import orjson
import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import StreamingResponse

port, upstream = sys.argv[1:]
app, http = FastAPI(), httpx.AsyncClient(trust_env=False)


async def forward(request: Request):
    content = orjson.dumps(orjson.loads(await request.body()))

    async def answer():
        async with http.stream("POST", f"{upstream}/{request.path_params['path']}", content=content) as reply:
            async for chunk in reply.aiter_raw():
                yield chunk

    return StreamingResponse(answer(), media_type="text/event-stream")


app.add_route("/v1/{path:path}", forward, ["POST"])
uvicorn.run(app, port=int(port), log_level="error")
