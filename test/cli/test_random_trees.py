"""Any tree that save accepts restores identical. CKPT_TEST_SEED and CKPT_TEST_TREES pick them."""

import os
import random
import subprocess

import trees
from cli_case import KIB, MIB, UNPRIVILEGED, CliCase

FIRST_SEED = int(os.environ.get("CKPT_TEST_SEED", "1"))
TREE_COUNT = int(os.environ.get("CKPT_TEST_TREES", "4"))

BLOCK = 4 * KIB
# Of a disk block, the inline threshold, a checksummed block and the largest packed file.
BOUNDARIES = [1, 1, BLOCK, BLOCK, 20 * KIB, 20 * KIB, 64 * KIB, MIB]
NAMES = [b"_metadata", b"shared", b"chk-1", b"lost+found", b"...", b"-", b" ", b"a\nb", b"%2F"]
NAME_BYTES = bytes(byte for byte in range(1, 256) if byte != ord("/"))
OPTIONS = [[], [], ["-o", "inline_threshold=0"], ["-o", "pack_size=0"], ["-o", "pack_size=1MiB"]]


class RandomTree:
    def __init__(self, root, chance):
        self.chance = chance
        self.folders = [os.fsencode(root)]
        self.files = []
        self.links = []

    def new_path(self, folder=None):
        folder = folder or self.chance.choice(self.folders)
        while True:
            length = self.chance.choice([1, 2, 8, 8, 40, 255])
            name = bytes(self.chance.choices(NAME_BYTES, k=length))
            path = os.path.join(folder, self.chance.choice([name, name, self.chance.choice(NAMES)]))
            if not os.path.lexists(path):
                return path

    def size(self):
        return self.chance.choice(BOUNDARIES) + self.chance.randint(-1, 1)

    def add_folders(self):
        folder = self.chance.choice(self.folders)
        for _ in range(self.chance.choice([1, 1, 3, 40])):
            if len(folder) < 3000:
                folder = self.new_path(folder)
                os.mkdir(folder)
                self.folders.append(folder)

    def add_file(self):
        self.files.append(self.new_path())
        with open(self.files[-1], "wb") as file:
            file.write(self.chance.choice([self.chance.randbytes, bytes])(self.size()))

    def add_sparse_file(self):
        self.files.append(self.new_path())
        with open(self.files[-1], "wb") as file:
            for _ in range(self.chance.randint(0, 4)):
                file.seek(self.chance.choice([0, 16 * BLOCK, MIB + 1]), os.SEEK_CUR)
                file.write(self.chance.randbytes(self.size()))
            file.truncate(file.tell() + self.chance.choice([0, MIB]))

    def add_symbolic_link(self):
        self.links.append(self.new_path())
        os.symlink(self.chance.choice([b"..", b"/", b"t" * 4095, *NAMES]), self.links[-1])

    def add_hard_link(self):
        path = self.new_path()
        os.link(self.chance.choice(self.files), path)
        self.files.append(path)

    def move_file(self):
        index, path = self.chance.randrange(len(self.files)), self.new_path()
        os.rename(self.files[index], path)
        self.files[index] = path

    def overwrite_file(self):
        with open(self.chance.choice(self.files), "r+b") as file:
            os.pwrite(file.fileno(), self.chance.randbytes(4), self.size())

    def change(self, count):
        for path in self.folders + self.files:
            os.chmod(path, 0o700)
        self.add_file()
        changes = [
            self.add_folders,
            self.add_file,
            self.add_file,
            self.add_sparse_file,
            self.add_symbolic_link,
            self.add_hard_link,
            self.move_file,
            self.overwrite_file,
        ]
        for change in self.chance.choices(changes, k=count):
            change()

        for path in self.folders + self.files + self.links:
            time_ns = self.chance.randint(-(2**30) * 10**9, 2**32 * 10**9)
            os.utime(path, ns=(0, time_ns), follow_symlinks=False)
        for paths, needed in ((self.files, 0o400), (self.folders, 0o500)):
            for path in paths:
                os.chmod(path, self.chance.getrandbits(12) | needed)


class RandomTreesTest(CliCase):
    def check(self, seed):
        chance = random.Random(seed)
        folder = self.scratch / str(seed)
        source = folder / "source"
        source.mkdir(parents=True)
        job = f"{self.s3_job}-{seed}" if seed % 2 else folder / "job"
        flags = ["--incremental"] * (seed // 2 % 2) + chance.choice(OPTIONS)
        tree = RandomTree(source, chance)

        for generation, count in enumerate((30, 8)):
            tree.change(count)
            target = folder / f"target-{generation}"
            self.ckpt("save", source, job, "--allow-empty", *flags, wrapper=UNPRIVILEGED)
            self.ckpt("restore", job, target, wrapper=UNPRIVILEGED)
            for describe in (trees.describe, trees.hard_links, trees.holes):
                self.assertEqual(describe(target), describe(source))
        subprocess.run(["chmod", "-R", "u+rwx", folder], check=True)
        subprocess.run(["rm", "-r", folder], check=True)

    def test_random_trees_restore_identical(self):
        for seed in range(FIRST_SEED, FIRST_SEED + TREE_COUNT):
            with self.subTest(seed=seed):
                self.check(seed)
