"""What all servers share: free ports, a clean environment, and processes that end with the test."""

import abc
import os
import secrets
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack
from http.client import HTTPException
from pathlib import Path

import processes
import s3

TOOLS = Path(__file__).resolve().parents[3] / ".tools"
LOOPBACK = "127.0.0.1"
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
    of_servers = ("CEPH_", "GARAGE_", "MINIO_", "MOTO_", "RCLONE_", "VGW_", "WEED_")
    settings = ("AWS_", "SSL_CERT_", *of_servers)
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(settings) and not name.lower().endswith("_proxy")
    }
    return kept | {
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "BOTO_CONFIG": os.devnull,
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
    """One server with one bucket."""

    program: str
    # Where ci/setup puts the program, under .tools.
    installed_in: str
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
        self._log_path = folder / "server.log"
        self._processes: list[subprocess.Popen[bytes]] = []

    @abc.abstractmethod
    def arguments(self) -> list[str]:
        """What follows the program's name. Paths are relative to `folder`."""

    def settings(self) -> dict[str, str]:
        """The server's own environment variables."""
        return {}

    @classmethod
    def find(cls, program: str | None = None) -> str | None:
        """The pinned program that ci/setup installed, or else the one on PATH."""
        program = program or cls.program
        return shutil.which(program, path=TOOLS / cls.installed_in) or shutil.which(program)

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
        self._launch(self.program, *self.arguments())
        deadline = time.monotonic() + START_TIMEOUT_S
        while (fault := self._ensure_bucket()) is not None:
            has_ended = any(process.poll() is not None for process in self._processes)
            if has_ended or time.monotonic() > deadline:
                output = self._log_path.read_text(errors="replace")
                raise ServerError(f"{self.program} did not start ({fault}); its output:\n{output}")
            time.sleep(POLL_INTERVAL_S)

    def stop(self) -> None:
        """Kill the server, because an orderly stop is slow."""
        while self._processes:
            process = self._processes.pop()
            process.kill()
            process.wait()

    def _launch(self, program: str, *arguments: str) -> None:
        """Start a process that runs until stop()."""
        with self._log_path.open("ab") as log:
            process = subprocess.Popen(
                [self._executable(program), *arguments],
                cwd=self.folder,
                env=isolated_environment() | self.settings(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                # Ctrl-C must not reach the server while its clients are still cleaning up.
                start_new_session=True,
                preexec_fn=processes.die_with_parent,
            )
        self._processes.append(process)

    def _run(self, program: str, *arguments: str) -> str:
        """Run one of the server's administrative commands, and give its output."""
        name = " ".join([program, *arguments[:2]])
        try:
            finished = subprocess.run(
                [self._executable(program), *arguments],
                cwd=self.folder,
                env=isolated_environment() | self.settings(),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=START_TIMEOUT_S,
                preexec_fn=processes.die_with_parent,
            )
        except subprocess.TimeoutExpired:
            output = self._log_path.read_text(errors="replace")
            raise ServerError(f"{name} did not end; the server's output:\n{output}") from None
        if finished.returncode != 0:
            raise ServerError(f"{name}: {finished.stderr}")
        return finished.stdout

    def _executable(self, program: str) -> Path:
        path = self.find(program)
        if path is None:
            raise ServerError(f"{program} is neither in {TOOLS} nor on PATH: run ci/setup")
        return Path(path).absolute()

    def _ensure_bucket(self) -> Exception | None:
        try:
            if self.client.head("") is None:
                self.client.make_bucket()
        except (OSError, HTTPException, s3.S3Error) as fault:
            return fault
        return None
