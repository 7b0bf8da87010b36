"""Private S3 servers for tests: on a free loopback port, in a temporary folder.

    with servers.running(servers.MinIO) as server:
        subprocess.run(command, env=server.client_environment())

Another kind of server is another subclass of Server.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .base import (
    LOOPBACK,
    TOOLS,
    Server,
    ServerError,
    free_port,
    free_ports,
    isolated_environment,
    make_certificate,
)
from .ceph import Ceph
from .garage import Garage
from .minio import EncryptingMinIO, MinIO, SecureMinIO
from .moto import Moto
from .rclone import Rclone
from .seaweedfs import SeaweedFS
from .versitygw import VersityGW

__all__ = [
    "KINDS",
    "LOOPBACK",
    "TOOLS",
    "EncryptingMinIO",
    "MinIO",
    "SecureMinIO",
    "Server",
    "ServerError",
    "free_port",
    "free_ports",
    "isolated_environment",
    "make_certificate",
    "running",
]

START_ATTEMPTS = 3
KINDS: dict[str, type[Server]] = {
    "minio": MinIO,
    "minio-tls": SecureMinIO,
    "minio-kms": EncryptingMinIO,
    "ceph": Ceph,
    "garage": Garage,
    "moto": Moto,
    "rclone": Rclone,
    "seaweedfs": SeaweedFS,
    "versitygw": VersityGW,
}


@contextmanager
def running(kind: type[Server] = MinIO) -> Iterator[Server]:
    """A started server, which is stopped and has its data removed on the way out."""
    # Another process can take the free port before the server binds it.
    for attempts_left in reversed(range(START_ATTEMPTS)):
        with tempfile.TemporaryDirectory(prefix=f"ckpt-{kind.program}-") as folder:
            server = kind(Path(folder))
            try:
                server.start()
            except ServerError:
                if not attempts_left:
                    raise
            else:
                yield server
                return
            finally:
                server.stop()
