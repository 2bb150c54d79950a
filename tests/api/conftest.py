import socket
import threading
from contextlib import contextmanager

import pytest
import uvicorn

from spectrail.api.server import create_app


@pytest.fixture
def serving():
    @contextmanager
    def serve(workspace):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            server = uvicorn.Server(uvicorn.Config(create_app(workspace), log_level="warning"))
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.should_exit = True
                thread.join()

    return serve
