"""A Prefect server on loopback, run as a program. It prints its address once ready, and ends when stdin closes.

The system closes that pipe however the parent ends, SIGKILL included, so the server cannot outlive it.
"""

import asyncio
import gc
import os
import socket
import sys
import threading
import time
from contextlib import suppress

from filelock import FileLock

GRACE_SECONDS = 10


def main(scheduling: bool, port: int) -> None:
    listener = _listen(port)
    address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    os.environ["PREFECT_UI_API_URL"] = f"{address}/api"
    # Held while the database may be migrating, which must not be cut short.
    starting, orphaned, started = threading.Lock(), threading.Event(), threading.Event()

    def watch_parent() -> None:
        while os.read(sys.stdin.fileno(), 1):
            pass
        orphaned.set()
        with starting:
            time.sleep(GRACE_SECONDS if started.is_set() else 0)
            os._exit(1)

    threading.Thread(target=watch_parent, daemon=True).start()
    # The imports create many objects and free none, so collecting garbage would only slow them.
    gc.disable()
    # These take seconds to import, and by then we must already be watching for the parent's end.
    import uvicorn  # noqa: PLC0415
    from prefect.server.api.server import create_app  # noqa: PLC0415
    from prefect.settings import get_current_settings  # noqa: PLC0415

    app = create_app(ephemeral=not scheduling, final=True)
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="on", timeout_graceful_shutdown=2))
    gc.freeze()
    gc.enable()

    async def serve() -> None:
        # Servers that start together on a new home would each try to create its database.
        with FileLock(get_current_settings().home / "featsift-server.lock"), starting:
            serving = asyncio.create_task(server.serve([listener]))
            while not (server.started or serving.done()):
                await asyncio.sleep(0.01)
            started.set()
        if server.started:
            with suppress(BrokenPipeError):
                print(address, flush=True)
        while not (orphaned.is_set() or serving.done()):
            await asyncio.sleep(0.05)
        server.should_exit = True
        await serving
        # Everything is saved by now, and a normal exit would spend a second on cleaning up.
        os._exit(0)

    asyncio.run(serve())


def _listen(port: int) -> socket.socket:
    """Listen on this port or, if it is taken, on any free one."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError:
        listener = socket.create_server(("127.0.0.1", 0))
    # asyncio sets this only on sockets that it opens itself. Without it each reply is 40 ms late.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


if __name__ == "__main__":
    main(sys.argv[1] == "scheduling", int(sys.argv[2]))
