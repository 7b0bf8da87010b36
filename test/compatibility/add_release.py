"""Add stored/RELEASE.tar.xz, written by this build. Run it as: make store-release

This is for a new release, once, when it is made. Never use it to write an old release's file again:
users hold what that release wrote, so a test that fails on the file has found a fault in the code.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import archive
import s3
from frozen import STORED, ckpt_json, describe, run_host, summary

sys.path.append(str(Path(__file__).resolve().parents[1] / "python"))
from python_case import ckpt

KIB, MIB = 1 << 10, 1 << 20


def fill(path, size):
    """With bytes that compress well, and differ from file to file and from block to block."""
    unit = (os.fsencode(path.name) * 251)[:250] + b"\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((unit * (size // len(unit) + 1))[:size])


def make_source(source):
    for name, size in {
        "empty": 0,
        "inline": 100,
        os.fsdecode(b"not UTF-8 \xff"): 7,
        "one/two/three/packed \N{ROCKET}": 30 * KIB,
        "one/packed too": 40 * KIB,
        "one/two blocks": MIB + 4097,
    }.items():
        fill(source / name, size)
    (source / "empty folder").mkdir(mode=0o750)
    (source / "link").symlink_to("one/two blocks")
    (source / "inline").chmod(0o751)
    os.utime(source / "empty", ns=(0, -1_234_567_891))


def save_trees(source, jobs):
    """Gives what each checkpoint restores to."""
    make_source(source)
    first = describe(source)
    ckpt_json("save", source, f"{jobs}/plain", "-o", "pack_size=0")
    ckpt_json("save", source, f"{jobs}/packed")
    ckpt_json("save", source, f"{jobs}/incremental", "--incremental")
    fill(source / "one/added", 50 * KIB)
    second = describe(source)
    for _ in range(2):
        ckpt_json("save", source, f"{jobs}/incremental", "--incremental")
    # Only its released claim tells that this id was used.
    ckpt_json("rm", f"{jobs}/incremental/chk-3")
    ckpt_json("cp", f"{jobs}/incremental", f"{jobs}/copy")
    return dict.fromkeys(["plain/chk-1", "packed/chk-1", "incremental/chk-1"], first) | (
        dict.fromkeys(["incremental/chk-2", "copy/chk-2"], second)
    )


def save_as_owner(source, job):
    """A job with an epoch and a purge log, whose tree has a hard link and a hole."""
    epoch = ckpt_json("acquire", job)["epoch"]
    for size in (30 * KIB, 31 * KIB):
        fill(source / "file", size)
        if not (source / "hard link").exists():
            os.link(source / "file", source / "hard link")
        fill(source / "sparse", 4096)
        os.truncate(source / "sparse", 2 * MIB)
        ckpt_json("save", source, job, "--incremental", "--keep", "1", "-o", f"epoch={epoch}")
    return {"epoch": epoch, "restored": describe(source)}


def save_folders(source, url):
    """Later formats of trees and handles. Gives each checkpoint's contents and metadata."""
    saved = {}

    def note(pointer, folder, meta):
        saved[pointer.split(url)[1]] = {"restored": describe(folder), "meta": meta}

    fill(source / "left/000001.sst", 50 * KIB)
    fill(source / "right/database", 5 * MIB)
    for job, flags in {
        "immutable": ["--incremental", "--immutable", "*.sst"],
        "compressed": ["--compress"],
        "small-blocks": ["-o", "checksum_block=16KiB"],
    }.items():
        note(
            ckpt_json("save", source / "left", f"{url}/{job}", *flags)["pointer"],
            source / "left",
            {},
        )

    # Enough saves for the job to become steady. Each sends one chunk of the large file.
    with ckpt.Job(f"{url}/steady") as job:
        for number in range(5):
            with (source / "right/database").open("r+b") as database:
                database.seek(number * MIB)
                database.write(b"changed")
            meta = {"offset": str(number)}
            pointer = job.save(source, meta=meta, keep=1, compress=number % 2 == 0).pointer
        note(pointer, source, meta)

    with ckpt.Job(f"{url}/parts") as job, job.begin(["left", "right"]) as pending:
        for part in ("left", "right"):
            job.save_part(pending.ticket, part, source / part)
        pointer = pending.commit(meta=meta).pointer
        # The folder above the parts comes from no source, and gets the time of the commit.
        job.restore(f"{source}-restored")
    shutil.copystat(f"{source}-restored", source)
    note(pointer, source, meta)
    return saved


def main():
    path = STORED / f"{ckpt_json('--version')['plugin_release']}.tar.xz"
    if path.exists():
        sys.exit(f"{path} exists, and what a release stored is never written again")
    with tempfile.TemporaryDirectory() as name:
        scratch, facts = Path(name).resolve(), {}
        trees = [
            archive.FileTree(scratch / "store"),
            archive.S3Tree(s3.Client.from_environment(), "store"),
        ]
        for tree in trees:
            run_host("write", tree.url)
            restored = save_trees(scratch / tree.kind, f"{tree.url}/jobs")
            owned = save_as_owner(scratch / f"{tree.kind}-owned", f"{tree.url}/owned")
            folders = save_folders(scratch / f"{tree.kind}-folders", f"{tree.url}/folders")
            facts[tree.kind] = {"restored": restored, "owned": owned, "folders": folders}
            facts[tree.kind]["listed"] = summary(tree.url)
            if not tree.get("jobs/plain/chk-1/_metadata").labels:
                sys.exit(f"{tree.url} keeps no labels; set TMPDIR to a file system with attributes")
        archive.write(path, trees, facts)
    print(path)


if __name__ == "__main__":
    main()
