"""ckpt and its peers, each as a way to save a flat folder and to restore it."""

from dataclasses import dataclass
from pathlib import Path

import measure
import servers

Command = list[str | Path]


@dataclass(frozen=True)
class Job:
    """One save and its restore."""

    bucket: str
    prefix: str
    source: Path
    target: Path
    environment: dict[str, str]

    @property
    def url(self) -> str:
        return f"s3://{self.bucket}/{self.prefix}"


class Client:
    name: str

    def __init__(self, build: Path, *options: str) -> None:
        self.build = build
        self.options = options

    def prepare(self, job: Job) -> float:
        """Get ready for the first save. Gives the CPU seconds that each run spends on a key."""
        return 0

    def save(self, job: Job) -> measure.Run:
        raise NotImplementedError

    def restore(self, job: Job) -> measure.Run:
        raise NotImplementedError


class Ckpt(Client):
    name = "ckpt"

    def _run(self, job: Job, *arguments: str | Path) -> measure.Run:
        program = self.build / "src/cli/.libs/ckpt"
        return measure.run(
            [program, *arguments, *self.options], measure.uninstalled(self.build, job.environment)
        )

    def save(self, job: Job) -> measure.Run:
        return self._run(job, "save", job.source, job.url)

    def restore(self, job: Job) -> measure.Run:
        return self._run(job, "restore", job.url, job.target)


class Compressing(Ckpt):
    def save(self, job: Job) -> measure.Run:
        return self._run(job, "save", job.source, job.url, "--incremental", "--compress")


class Restic(Client):
    name = "restic"

    def _run(self, job: Job, *arguments: str | Path) -> measure.Run:
        repository = f"s3:{job.environment['AWS_ENDPOINT_URL']}/{job.bucket}/{job.prefix}"
        cache = job.source.with_suffix(".cache")
        command: Command = [servers.TOOLS / "restic/bin/restic", f"--cache-dir={cache}", *arguments]
        settings = {"RESTIC_REPOSITORY": repository, "RESTIC_PASSWORD": "benchmark"}
        return measure.run(command, job.environment | settings)

    def prepare(self, job: Job) -> float:
        """Each run derives a key from the password, which is slow on purpose, whatever the data."""
        self._run(job, "init")
        return self._run(job, "cat", "config").cpu_seconds

    def save(self, job: Job) -> measure.Run:
        return self._run(job, "backup", job.source)

    def restore(self, job: Job) -> measure.Run:
        return self._run(job, "restore", f"latest:{job.source}", "--target", job.target)


class AwsCS3(Client):
    name = "aws-c-s3"

    def _run(self, job: Job, verb: str, folder: Path) -> measure.Run:
        names = sorted(path.name for path in job.source.iterdir())
        command: Command = [self.build / "crt_peer", verb, job.bucket, job.prefix, folder, *names]
        return measure.run(command, job.environment)

    def save(self, job: Job) -> measure.Run:
        return self._run(job, "save", job.source)

    def restore(self, job: Job) -> measure.Run:
        return self._run(job, "restore", job.target)


class S5cmd(Client):
    name = "s5cmd"

    def run(self, job: Job, *arguments: str | Path) -> measure.Run:
        endpoint = job.environment["AWS_ENDPOINT_URL"]
        program = servers.TOOLS / "s5cmd/bin/s5cmd"
        return measure.run(
            [program, "--log=error", f"--endpoint-url={endpoint}", *arguments], job.environment
        )

    def save(self, job: Job) -> measure.Run:
        """s5cmd cannot order the commands of one run, so a second process does the final PUT."""
        marker = job.source.with_suffix(".done")
        marker.write_text("done")
        files = self.run(job, "cp", f"{job.source}/*", f"{job.url}/")
        last = self.run(job, "cp", marker, f"{job.url}.done")
        return measure.Run(
            files.seconds + last.seconds, files.cpu_seconds + last.cpu_seconds, files.peak_mib, []
        )

    def restore(self, job: Job) -> measure.Run:
        return self.run(job, "cp", f"{job.url}/*", f"{job.target}/")
