"""What a scenario of ci/scale runs on, and how its steps are measured."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import measure
import s3
import servers


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    requests: int
    peak_mib: float


@dataclass(frozen=True)
class Bench:
    """One scenario at one size, with a store and a scratch folder to itself."""

    build: Path
    scratch: Path
    job: str
    environment: dict[str, str]
    size: int

    def cost(self, command: list[str | Path], counts_own_requests: bool) -> Cost:
        run = measure.run(command, self.environment)
        lines = run.lines
        requests = int(lines[-1]) if counts_own_requests else sum("://" in x for x in lines[:-1])
        return Cost(run.seconds, run.cpu_seconds, requests, run.peak_mib)

    def step(self, name: str) -> Cost:
        program = self.build / "test/bench/.libs/step"
        return self.cost([program, name, self.job, str(self.size)], counts_own_requests=True)

    def ckpt(self, *arguments: str | Path) -> Cost:
        """--verbose prints a line for each request. Every file becomes an object."""
        options = ["--verbose", "-o", "inline_threshold=0", "-o", "pack_size=0"]
        program = self.build / "src/cli/.libs/ckpt"
        return self.cost([program, *options, *arguments], counts_own_requests=False)

    def put(self, name: str, body: bytes) -> None:
        """Write an object of the job as another program would."""
        if self.job.startswith("file://"):
            path = Path(self.job.removeprefix("file://"), name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(body)
        else:
            s3.Client.from_environment(self.environment).put(
                f"{self.job.split('/', 3)[3]}/{name}", body
            )


Steps = Iterator[tuple[str, Cost]]


@contextmanager
def new_bench(size: int, store: str, build: Path) -> Iterator[Bench]:
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ckpt-scale-")))
        if store == "minio":
            environment = stack.enter_context(servers.running()).client_environment()
            job = f"{environment['CKPT_TEST_S3_URL']}/job"
        else:
            environment, job = servers.isolated_environment(), f"file://{scratch}/job"
        environment = measure.uninstalled(build, environment)
        yield Bench(build, scratch, job, environment, size)
