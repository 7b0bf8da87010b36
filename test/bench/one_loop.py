"""The top rate of one event loop, beside a bare libcurl loop, against a store that does no work."""

import os
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import measure
from report import Row, Samples, row

CLIENTS = ("ckpt", "libcurl")
FILE_MIB = 256
MOVED_GIB = 8


def rows(build: Path, runs: int) -> Iterator[Row]:
    programs = build / "test/bench"
    samples: Samples = defaultdict(lambda: defaultdict(list))
    with (
        tempfile.NamedTemporaryFile() as source,
        subprocess.Popen([programs / "null_store"], stdout=subprocess.PIPE, text=True) as store,
    ):
        try:
            assert store.stdout
            endpoint = f"http://127.0.0.1:{int(store.stdout.readline())}"
            source.write(os.urandom(FILE_MIB << 20))
            source.flush()
            for turn in range(runs):
                for client in CLIENTS[:: -1 if turn % 2 else 1]:
                    for verb, name in (("put", "Upload"), ("get", "Download")):
                        arguments = [client, verb, endpoint, source.name, str(MOVED_GIB << 10)]
                        run = measure.run(
                            [programs / ".libs/one_loop", *arguments],
                            measure.uninstalled(build, {"PATH": os.environ["PATH"]}),
                        )
                        samples[f"{name} wall, s"][client].append(run.seconds)
                        samples[f"{name} CPU, s"][client].append(run.cpu_seconds)
        finally:
            store.kill()
    for figure in samples:
        yield row(f"{MOVED_GIB} GiB, one loop", samples, figure)
