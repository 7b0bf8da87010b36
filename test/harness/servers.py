"""Private S3 servers for tests: on a free loopback port, in a temporary folder.

    with servers.running(servers.MinIO) as server:
        subprocess.run(command, env=server.client_environment())

Another kind of server is another subclass of Server.
"""

import abc
import base64
import dataclasses
import json
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from http.client import HTTPException
from pathlib import Path

import processes
import s3

TOOLS = Path(__file__).resolve().parents[2] / ".tools"
LOOPBACK = "127.0.0.1"
START_ATTEMPTS = 3
START_TIMEOUT_S = 60
POLL_INTERVAL_S = 0.05


class ServerError(Exception):
    """A server is not installed or did not start."""


def free_ports(count: int) -> list[int]:
    """Distinct free ports: each stays bound until the last has been found."""
    with ExitStack() as held:
        probes = [held.enter_context(socket.socket()) for _ in range(count)]
        for probe in probes:
            probe.bind((LOOPBACK, 0))
        return [probe.getsockname()[1] for probe in probes]


def free_port() -> int:
    return free_ports(1)[0]


def isolated_environment() -> dict[str, str]:
    """This process's environment, without anything that could reach a real account or host."""
    settings = ("AWS_", "GARAGE_", "MINIO_", "WEED_")
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(settings) and not name.lower().endswith("_proxy")
    }
    return kept | {
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def make_certificate(folder: Path, *names: str) -> tuple[Path, Path]:
    """A self-signed certificate and its key, for names such as IP:127.0.0.1 and DNS:*.test."""
    certificate, key = folder / "public.crt", folder / "private.key"
    folder.mkdir(exist_ok=True)
    command = ["openssl", "req", "-x509", "-nodes", "-days", "30", "-subj", "/CN=ckpt test"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"]
    command += ["-addext", f"subjectAltName={','.join(names)}"]
    command += ["-out", str(certificate), "-keyout", str(key)]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=START_TIMEOUT_S)
    if finished.returncode != 0:
        raise ServerError(f"openssl made no certificate: {finished.stderr}")
    return certificate, key


class Server(abc.ABC):
    """One server with one bucket. After stop(), start() brings back the same port and data."""

    program: str
    scheme = "http"
    # How many ports it listens on, besides that of S3.
    inner_port_count = 0
    # The capabilities of test/support/capability.h that it does not have.
    lacks: tuple[str, ...] = ()
    # The plugin options that it needs, as name=value.
    options: tuple[str, ...] = ()

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.port, *self.inner_ports = free_ports(1 + self.inner_port_count)
        self.address = f"{LOOPBACK}:{self.port}"
        self.client = s3.Client(
            endpoint=f"{self.scheme}://{self.address}",
            bucket="ckpt",
            access_key_id="testaccess",
            # Random, so that two runs that pick the same port cannot share a server unawares.
            secret_access_key=secrets.token_hex(20),
            region="us-east-1",
        )
        self._process: subprocess.Popen[bytes] | None = None

    @abc.abstractmethod
    def arguments(self) -> list[str]:
        """What follows the program's name. Paths are relative to `folder`."""

    @abc.abstractmethod
    def settings(self) -> dict[str, str]:
        """The server's own environment variables."""

    @classmethod
    def find(cls) -> str | None:
        """The program from PATH, or else the one that ci/setup installed."""
        installed = TOOLS / cls.program / "bin"
        return shutil.which(cls.program) or shutil.which(cls.program, path=installed)

    def client_environment(self) -> dict[str, str]:
        """A whole environment in which S3 clients reach this server and nothing else."""
        return isolated_environment() | {
            "CKPT_TEST_S3_URL": f"s3://{self.client.bucket}",
            "CKPT_TEST_STORE_LACKS": " ".join(self.lacks),
            "CKPT_TEST_OPTIONS": os.environ.get("CKPT_TEST_OPTIONS", " ".join(self.options)),
            "AWS_ENDPOINT_URL": self.client.endpoint,
            "AWS_ACCESS_KEY_ID": self.client.access_key_id,
            "AWS_SECRET_ACCESS_KEY": self.client.secret_access_key,
            "AWS_REGION": self.client.region,
        }

    def start(self) -> None:
        """Return once the bucket answers."""
        log_path = self.folder / "server.log"
        with log_path.open("ab") as log:
            self._process = subprocess.Popen(
                [self._executable(), *self.arguments()],
                cwd=self.folder,
                env=isolated_environment() | self.settings(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                # Ctrl-C must not reach the server while its clients are still cleaning up.
                start_new_session=True,
                preexec_fn=processes.die_with_parent,
            )
        deadline = time.monotonic() + START_TIMEOUT_S
        while (fault := self._ensure_bucket()) is not None:
            if self._process.poll() is not None or time.monotonic() > deadline:
                output = log_path.read_text(errors="replace")
                raise ServerError(f"{self.program} did not start ({fault}); its output:\n{output}")
            time.sleep(POLL_INTERVAL_S)

    def stop(self) -> None:
        """Kill the server. Acknowledged writes survive that, and an orderly stop is slow."""
        if self._process is not None:
            self._process.kill()
            self._process.wait()
            self._process = None

    def _executable(self) -> Path:
        program = self.find()
        if program is None:
            raise ServerError(f"{self.program} is neither on PATH nor in {TOOLS}: run ci/setup")
        return Path(program).absolute()

    def _ensure_bucket(self) -> Exception | None:
        try:
            if self.client.head("") is None:
                self.client.make_bucket()
        except (OSError, HTTPException, s3.S3Error) as fault:
            return fault
        return None


class MinIO(Server):
    program = "minio"

    def arguments(self) -> list[str]:
        return ["server", "--quiet", "--address", self.address, "--certs-dir", "certs", "data"]

    def settings(self) -> dict[str, str]:
        return {
            "MINIO_ROOT_USER": self.client.access_key_id,
            "MINIO_ROOT_PASSWORD": self.client.secret_access_key,
            "MINIO_SITE_REGION": self.client.region,
            "MINIO_BROWSER": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            "MINIO_UPDATE": "off",
        }


class SecureMinIO(MinIO):
    """Speaks TLS only, with a certificate that its clients find in AWS_CA_BUNDLE."""

    scheme = "https"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.certificate, _ = make_certificate(folder / "certs", f"IP:{LOOPBACK}")
        self.client = dataclasses.replace(self.client, ca_bundle=str(self.certificate))

    def client_environment(self) -> dict[str, str]:
        return super().client_environment() | {"AWS_CA_BUNDLE": str(self.certificate)}


class EncryptingMinIO(SecureMinIO):
    """Also has a key with which it encrypts the objects that ask for it."""

    key_id = "test-key"
    options = ("sse=kms", f"sse_kms_key_id={key_id}")

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._key = base64.b64encode(secrets.token_bytes(32)).decode()

    def settings(self) -> dict[str, str]:
        return super().settings() | {"MINIO_KMS_SECRET_KEY": f"{self.key_id}:{self._key}"}


class SeaweedFS(Server):
    program = "weed"
    inner_port_count = 7
    lacks = ("prompt_folders", "backslashes")

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        keys = {"accessKey": self.client.access_key_id, "secretKey": self.client.secret_access_key}
        identity = {"name": "test", "actions": ["Admin"], "credentials": [keys]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        (folder / "data").mkdir()

    def arguments(self) -> list[str]:
        ports = iter([self.port, *self.inner_ports])
        return [
            "server",
            "-dir=data",
            f"-ip={LOOPBACK}",
            f"-ip.bind={LOOPBACK}",
            *(
                f"-{service}.{flag}={next(ports)}"
                for service in ("s3", "master", "volume", "filer")
                for flag in ("port", "port.grpc")
            ),
            "-master.peers=none",
            "-master.telemetry=false",
            "-master.volumeSizeLimitMB=1024",
            "-volume.max=64",
            "-filer",
            "-filer.localSocket=filer.sock",
            "-s3",
            "-s3.config=s3.json",
            "-s3.localSocket=s3.sock",
            "-s3.port.iceberg=0",
        ]

    def settings(self) -> dict[str, str]:
        return {"TMPDIR": str(self.folder)}

    def stop(self) -> None:
        super().stop()
        # SeaweedFS always puts these sockets in /tmp, and a kill leaves them there.
        for port in self.inner_ports:
            for leftover in Path("/tmp").glob(f"seaweedfs-*-grpc-{port}.sock"):
                leftover.unlink()


class Garage(Server):
    program = "garage"
    inner_port_count = 1
    lacks = ("conditional_writes", "signature_v2")
    options = ("single_writer=true",)

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        # Garage takes keys of this form only.
        self.client = dataclasses.replace(
            self.client,
            access_key_id=f"GK{secrets.token_hex(12)}",
            secret_access_key=secrets.token_hex(32),
        )
        (folder / "garage.toml").write_text(f"""
            metadata_dir = "metadata"
            data_dir = "data"
            replication_factor = 1
            compression_level = "none"
            rpc_bind_addr = "{LOOPBACK}:{self.inner_ports[0]}"
            rpc_public_addr = "{LOOPBACK}:{self.inner_ports[0]}"
            rpc_secret = "{secrets.token_hex(32)}"
            [s3_api]
            s3_region = "{self.client.region}"
            api_bind_addr = "{self.address}"
        """)
        self._set_up = False

    def arguments(self) -> list[str]:
        return ["server"]

    def settings(self) -> dict[str, str]:
        return {"GARAGE_CONFIG_FILE": "garage.toml", "RUST_LOG": "warn"}

    def _administer(self, *arguments: str) -> str:
        finished = subprocess.run(
            [self._executable(), *arguments],
            cwd=self.folder,
            env=isolated_environment() | self.settings(),
            capture_output=True,
            text=True,
            timeout=START_TIMEOUT_S,
        )
        if finished.returncode != 0:
            raise ServerError(f"garage {' '.join(arguments[:2])}: {finished.stderr}")
        return finished.stdout

    def _ensure_bucket(self) -> Exception | None:
        """A new node stores nothing until it has a place in a layout, and knows no key."""
        if not self._set_up:
            try:
                self._administer("status")
            except ServerError as fault:
                return fault
            node = self._administer("node", "id", "--quiet").partition("@")[0]
            key = self.client.access_key_id
            self._administer("layout", "assign", "--zone=test", "--capacity=10G", node)
            self._administer("layout", "apply", "--version=1")
            self._administer("key", "import", "--yes", key, self.client.secret_access_key)
            self._administer("key", "allow", "--create-bucket", key)
            self._set_up = True
        return super()._ensure_bucket()


KINDS: dict[str, type[Server]] = {
    "minio": MinIO,
    "minio-tls": SecureMinIO,
    "minio-kms": EncryptingMinIO,
    "seaweedfs": SeaweedFS,
    "garage": Garage,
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
