"""A real S3 server on loopback: SeaweedFS, from `make .tools`."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from obstore.store import S3Store

from tests.support.deployment.tools import program
from tests.support.topologies import quiet_port
from tests.support.waiting import wait_until

BUCKET = "clawvm"
_KEY, _SECRET = "test-key", "test-secret-4471"
_PARTS = ("master", "volume", "filer", "s3")


class S3Server:
    """Its objects survive `kill()` followed by `start()`. `environment` lets a client reach it."""

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="clawvm-s3-", dir="/tmp"))
        self._ports = {
            f"{part}.port{kind}": quiet_port() for part in _PARTS for kind in ("", ".grpc")
        }
        self._endpoint = f"http://127.0.0.1:{self._ports['s3.port']}"
        self.environment = {
            "AWS_ENDPOINT": self._endpoint,
            "AWS_ACCESS_KEY_ID": _KEY,
            "AWS_SECRET_ACCESS_KEY": _SECRET,
            "no_proxy": "127.0.0.1",
            "NO_PROXY": "127.0.0.1",
        }
        credentials = [{"accessKey": _KEY, "secretKey": _SECRET}]
        admin = {"name": "test", "credentials": credentials, "actions": ["Admin", "Read", "Write"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [admin]}))
        self.process = None
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        for port in self._ports.values():
            for socket in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                socket.unlink()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self):
        options = self._ports | {
            "dir": self.folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.electionTimeout": "500ms",
            "master.volumeSizeLimitMB": 256,
            "volume.max": 32,
            "volume.minFreeSpace": "0",
            "filer.localSocket": self.folder / "filer.sock",
            "s3.localSocket": self.folder / "s3.sock",
            "s3.port.iceberg": 0,
            "s3.config": self.folder / "s3.json",
        }
        command = [program("weed"), "server", "-s3", *(f"-{k}={v}" for k, v in options.items())]
        with (self.folder / "server.log").open("ab") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        wait_until(self._takes_objects, "the S3 server takes objects", 120)

    def kill(self):
        if self.process is not None:
            self.process.kill()
            self.process.wait()

    def bucket(self, prefix=None):
        return S3Store(
            BUCKET,
            prefix=prefix,
            endpoint=self._endpoint,
            access_key_id=_KEY,
            secret_access_key=_SECRET,
            client_options={"allow_http": True, "timeout": "5s"},
            retry_config={"max_retries": 0},
        )

    def contents(self, prefix):
        bucket = self.bucket(prefix)
        names = [each["path"] for chunk in bucket.list() for each in chunk]
        return {name: bytes(bucket.get(name).bytes()) for name in names}

    def _takes_objects(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"the server ended:\n{(self.folder / 'server.log').read_text()}")
        try:
            # The first write makes the bucket, and the next ones wait for its volumes.
            for _ in range(5):
                self.bucket().put("ready", b"x")
        except Exception:
            return False
        return True
