"""llama.cpp's server on loopback, with the model that `make .model` sets up."""

import subprocess
from contextlib import contextmanager

import httpx

from tests.support.paths import ROOT
from tests.support.redis_server import free_port
from tests.support.waiting import wait_until

FOLDER = ROOT / ".model"


@contextmanager
def llama_server(window, log):
    """Yields an HTTP client of a server that refuses a request of over `window` tokens."""
    program, weights = FOLDER / "bin" / "llama-server", FOLDER / "smollm2.gguf"
    if not weights.is_file():
        raise FileNotFoundError(f"{weights} is missing: run `make .model`")
    port = free_port()
    # Its threads spin while they wait for each other, so on a busy machine one is fastest.
    flags = f"--host 127.0.0.1 --port {port} --ctx-size {window} --parallel 1 --threads 1"
    with (
        log.open("wb") as output,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=300, trust_env=False) as client,
        subprocess.Popen(
            [program, "--model", weights, *flags.split()], stdout=output, stderr=output
        ) as process,
    ):

        def ready():
            assert process.poll() is None, log.read_text()
            try:
                return client.get("/health").is_success
            except httpx.TransportError:
                return False

        try:
            wait_until(ready, "the model is loaded")
            yield client
        finally:
            process.kill()
