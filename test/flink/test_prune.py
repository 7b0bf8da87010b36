"""ckpt prune on Flink's checkpoints: what goes, and above all what stays."""

import shutil
import signal

import flink_format as flink
from cli_case import DAMAGED, FAILED
from flink_cases import CASES, bucket
from flink_format import named
from proxy import Proxy, refuse
from prune_case import A_WEEK, NOW, PruneCase, age, files_under, garbage_in, is_delete

OLD, NEW = "a" * 32, "b" * 32
NONE = ("--keep", "0")


class RealCheckpointsTest(PruneCase):
    def expected(self, case, keep):
        """The keys that stay, by what Flink's own loader found in each `_metadata`."""
        found = sorted(case.facts["metadata"], key=lambda each: each["checkpoint_id"])
        kept = [each for each in found if "/chk-" not in each["key"]]
        kept += [each for each in found if each not in kept][-1:] * keep
        folders = tuple(each["key"].removesuffix("_metadata") for each in kept)
        files = {file["uri"].split("/", 3)[3] for each in kept for file in each["files"]}
        return {key for key in case.facts["objects"] if key in files or key.startswith(folders)}

    def test_each_in_a_copy_on_disk(self):
        for case in CASES.values():
            with self.subTest(case.name):
                shutil.rmtree(self.root, ignore_errors=True)
                case.copy_to(self.root)
                age(self.root)
                if not case.facts["missing"]:
                    self.prune(self.root, *A_WEEK, "--delete")
                    # A merged file's neighbours stay, as its checkpoint holds their folder.
                    extra = files_under(self.root) ^ self.expected(case, 1)
                    self.assertEqual({key for key in extra if "/job_" not in key}, set())
                self.prune(self.root, *A_WEEK, *NONE, "--delete")
                self.assertEqual(files_under(self.root), self.expected(case, 0))

    def test_the_heir_of_a_claim_restore_lies_beside_the_root(self):
        case = CASES["v220-claim"]
        case.upload()
        (heir,) = case.facts["metadata"]
        lender = heir["files"][0]["uri"].partition("/shared/")[0]
        unused = f"{lender}/{named('shared/unused')}"
        bucket().put(unused.split("/", 3)[3], b"x")
        self.assertEqual(garbage_in(self.prune(lender, *NOW, *NONE, "--delete")), [unused])
        self.ckpt("verify", f"s3://fixtures/{heir['key']}")


class RulesTest(PruneCase):
    """On disk, where a test can choose each file's age."""

    def put(self, key, body=b"x", days=30):
        path = self.root / key
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(body)
        age(path, days)
        return key

    def commit(self, folder, *keys, days=20, **options):
        """Gives the key of `_metadata`."""
        files = {f"file:{self.root}/{self.put(key)}": 1 for key in keys}
        return self.put(f"{folder}/_metadata", flink.checkpoint(files, **options), days)

    def test_all_state_goes_and_nothing_else(self):
        state = ["shared/a", "shared/op_x/db/b", "taskowned/c", "taskowned/job_x/d", "chk-9/e"]
        state = {self.put(named(f"{OLD}/{key}")) for key in state}
        for key in ["notes", "shared/notes", "chk-9/notes", "out/part-0", named("out/a")]:
            self.put(f"{OLD}/{key}")
        for key in ["photos/shared/a", "photos/chk-1/a", f"changelog/{NEW}/dstl/a"]:
            self.put(named(key))
        self.put(f"{OLD}/out/.{'0' * 16}.part-1.ckpt-upload")
        self.assertEqual(self.delete(), state)
        self.assertFalse((self.root / OLD / "taskowned").exists())

    def test_savepoints_stay_wherever_they_lie(self):
        standard = f"savepoint-aaaaaa-{'0' * 12}"
        for folder in (standard, "monday", "chk-7", "chk-1/inner", "shared/op_x"):
            self.commit(f"{OLD}/{folder}", named(f"{OLD}/{folder}/a"), savepoint="NATIVE")
            self.put(named(f"{OLD}/{folder}/unreferenced"))
        self.put(named(f"{OLD}/savepoint-aaaaaa-{'1' * 12}/claimed and subsumed"))
        first = self.commit(f"{OLD}/chk-1")
        self.assertEqual(self.delete(), set())
        self.assertEqual(self.delete(*NONE), {first})

    def test_a_starting_job_stays(self):
        self.put(named(f"{NEW}/shared/old"))
        self.put(named(f"{NEW}/chk-1/pending"), days=0)
        self.assertEqual(self.delete(*NONE), set())

    def test_only_an_heir_that_stays_keeps_what_it_references(self):
        lent, once_lent = named(f"{OLD}/shared/a"), named(f"{OLD}/shared/b")
        first = self.commit(f"{NEW}/chk-1", lent, once_lent)
        self.commit(f"{NEW}/chk-2", lent)
        self.assertEqual(self.delete(url=self.root / OLD), set())
        self.assertEqual(self.delete(), {first, once_lent})

    def test_an_heir_behind_a_link_counts(self):
        self.commit(f"away/{NEW}/chk-1", named(f"jobs/{OLD}/shared/a"))
        (self.root / "jobs" / NEW).symlink_to(self.root / "away" / NEW)
        self.assertEqual(self.delete(*NONE, url=self.root / "jobs"), set())

    def test_an_unreadable_heir_stops_it(self):
        self.put(named(f"{OLD}/shared/a"))
        bodies = {DAMAGED: flink.checkpoint({})[:-9], FAILED: flink.checkpoint({}, version=99)}
        for status, body in bodies.items():
            heir = self.put(f"{NEW}/chk-1/_metadata", body, days=0)
            for url in (self.root, self.root / OLD):
                self.assertEqual(self.delete(*NONE, url=url, status=status), set())
                (obstacle,) = self.report["obstacles"]
                self.assertEqual(f"{obstacle['uri']}/_metadata", f"file://{self.root}/{heir}")

    def test_a_checkpoint_that_misses_a_file_does_not_count(self):
        first = self.commit(f"{OLD}/chk-1")
        self.commit(f"{OLD}/chk-2", named(f"{OLD}/shared/a"))
        self.commit(f"{OLD}/chk-3", named(f"{OLD}/shared/b"), named(f"{OLD}/shared/lost"))
        (self.root / named(f"{OLD}/shared/lost")).unlink()
        report = self.prune(self.root, *A_WEEK, "--delete")
        self.assertEqual(garbage_in(report), [f"file://{self.root}/{first}"])

    def test_a_job_that_counted_from_one_again_keeps_its_last(self):
        self.commit(f"{OLD}/chk-500", days=25)
        older = self.commit(f"{OLD}/chk-1", days=21)
        self.commit(f"{OLD}/chk-2", days=20)
        self.assertEqual(self.delete(), {older})

    def test_entropy_injection(self):
        needed = [named(f"x1y2/jobs/{OLD}/shared/a"), named(f"Z3w4/jobs/{OLD}/chk-2/b")]
        garbage = {named(f"x1y2/jobs/{OLD}/shared/c"), named(f"0000/jobs/{OLD}/chk-1/d")}
        garbage.add(self.commit(f"jobs/{OLD}/chk-1", *garbage))
        self.commit(f"jobs/{OLD}/chk-2", *needed)
        for inside in ("x1y2", "x1y2/jobs", f"x1y2/jobs/{OLD}"):
            self.assertEqual(self.delete(*NONE, url=self.root / inside), set())

        recent = self.put(named(f"abcd/jobs/{OLD}/shared/e"), days=0)
        self.assertEqual(self.delete(*NONE), set())
        (self.root / recent).unlink()
        self.assertEqual(self.delete(), garbage)
        self.assertEqual(len(self.report["jobs"]), 1)

        self.commit(f"jobs/{NEW}/chk-3", needed[0], days=0)
        shutil.rmtree(self.root / "jobs" / OLD)
        self.assertEqual(self.delete(*NONE, url=self.root / "x1y2"), set())

    def test_the_state_of_metadata_with_a_random_name_stays(self):
        self.put(named(f"{OLD}/chk-3/a"))
        self.put("savepoints/savepoint-121ffca2d82c")
        self.assertEqual(self.delete(*NONE), set())


class RaceTest(PruneCase):
    def put(self, key, body=b"x"):
        self.bucket.put(f"{self.prefix}/{key}", body)
        return key

    def commit(self, folder, *keys):
        files = {f"{self.s3_root}/{key}": 1 for key in keys}
        return self.put(f"{folder}/_metadata", flink.checkpoint(files))

    def start_pruning_until(self, is_held):
        flags = ("--delete", "--json", "-o", "hedge=false")
        return self.start_until(is_held, "prune", self.s3_root, *NOW, *NONE, *flags)

    def test_a_job_that_wakes_during_the_scan_loses_nothing(self):
        self.commit(f"{OLD}/chk-1", self.put(named(f"{OLD}/shared/a")))
        pruner = self.start_pruning_until(lambda e: e.entry.key.endswith("/_metadata"))
        self.put(named(f"{OLD}/shared/b"))
        before = self.keys()
        self.gate.open()
        self.assertIn("changed", self.report_of(pruner)["jobs"][0]["reason"])
        self.assertEqual(self.keys(), before)

    def test_an_heir_that_commits_while_metadata_goes_keeps_its_files(self):
        lent, other = (self.put(named(f"{OLD}/shared/{name}")) for name in "ab")
        self.commit(f"{OLD}/chk-1", lent, other)
        pruner = self.start_pruning_until(is_delete)
        heir = self.commit(f"{NEW}/chk-2", lent)
        self.gate.open()
        self.finish(pruner)
        self.assertEqual(self.keys(), {heir, lent})

    def test_a_kill_leaves_nothing_that_looks_complete(self):
        state = {self.put(named(key)) for key in ("app/shared/a", "log/app/dstl/b")}
        self.commit("app/chk-1", *state)
        pruner = self.start_pruning_until(lambda e: is_delete(e) and not e.entry.key)
        pruner.send_signal(signal.SIGKILL)
        self.finish(pruner, -signal.SIGKILL)
        self.assertEqual(self.keys(), state | {"app/_claims/pruned.1"})
        self.prune(self.s3_root, *NOW, "--delete")
        self.assertEqual(self.keys(), set())

    def test_an_heir_that_may_not_be_read_stops_it(self):
        lent = self.put(named(f"{OLD}/shared/a"))
        heir = self.commit(f"{NEW}/chk-1", lent)
        deny = refuse(403, "AccessDenied")
        proxy = self.enterContext(Proxy(lambda e: deny(e) if NEW in e.path else e.reply()))
        for url in (self.s3_root, f"{self.s3_root}/{OLD}"):
            self.ckpt_fails(FAILED, "prune", url, *NOW, *NONE, "--delete", env=proxy.environment)
        self.assertEqual(self.keys(), {heir, lent})

    def test_uploads_of_state_go_and_a_sinks_stay(self):
        client = self.bucket
        keys = [f"{self.prefix}/{OLD}/{key}" for key in (named("shared/a"), "out/part-0")]
        for key in keys:
            client.begin_upload(key)
            folder, _, name = key.rpartition("/")
            client.put(f"{folder}/_upload.{name}", b"")
        self.prune(self.s3_root, *NOW, "--delete")
        self.assertEqual([len(client.list_uploads(key)) for key in keys], [0, 1])
        self.assertEqual(self.keys(), {f"{OLD}/out/_upload.part-0"})
