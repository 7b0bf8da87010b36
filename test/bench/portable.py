"""What ci/portable last built, beside the ordinary build."""

import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import clients
import measure
import servers
from report import Row, Samples, row

if TYPE_CHECKING:
    from compare import Bench, Site

CLIENTS = ("ckpt", "ordinary")
OUTPUT = Path(__file__).resolve().parents[2] / "build-portable"
MIB = 1 << 20
Trial = Callable[["Site", clients.Client], Iterator[tuple[str, float]]]


class Ordinary(clients.Ckpt):
    name = "ordinary"


class Portable(clients.Ckpt):
    """Its `build` is the unpacked tarball."""

    def _run(self, job: clients.Job, *arguments: str | Path) -> measure.Run:
        environment = {k: v for k, v in job.environment.items() if k != "CKPT_PLUGIN"}
        return measure.run([self.build / "bin/ckpt", *arguments, *self.options], environment)


def unpack(folder: Path) -> Path:
    if not OUTPUT.exists():
        subprocess.run([OUTPUT.parent / "ci/portable", "x86_64"], stdout=sys.stderr, check=True)
    (tarball,) = OUTPUT.glob("ckpt-*-x86_64.tar.gz")
    folder.mkdir()
    subprocess.run(["tar", "-xf", tarball, "-C", folder, "--strip-components=1"], check=True)
    return folder


def rows(bench: "Bench", save_and_restore: Trial) -> Iterator[Row]:
    for work, count, size, kind in (
        ("Portable, 16 x 64 MiB, direct", 16, 64 * MIB, servers.MinIO),
        ("Portable, 16 x 64 MiB, TLS", 16, 64 * MIB, servers.SecureMinIO),
        ("Portable, 5,000 x 16 KiB, TLS", 5000, 16 << 10, servers.SecureMinIO),
    ):
        samples: Samples = defaultdict(lambda: defaultdict(list))
        with bench.site(kind=kind) as site:
            site.make_files(count, size)
            order = [Portable(unpack(site.scratch / "portable")), Ordinary(bench.build)]
            for turn in range(bench.runs):
                for client in order[turn % 2 :] + order[: turn % 2]:
                    for figure, value in save_and_restore(site, client):
                        samples[figure][client.name].append(value)
        yield from (row(work, samples, figure) for figure in samples)
