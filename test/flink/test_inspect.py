"""ckpt inspect and verify on checkpoints that Flink wrote, and ls, latest, restore and rm."""

import json
import shutil

import flink_cases
import flink_format as flink
from cli_case import CONFLICT, DAMAGED, DONE, FAILED, NOT_FOUND, GatedCase
from flink_cases import CASES
from proxy import Proxy, error_reply, refuse

JOB, OTHER_JOB = "a" * 32, "b" * 32
SAVEPOINT = "savepoint-aaaaaa-0123456789ab"


def setUpModule():
    for case in CASES.values():
        case.upload()


def missing_under(root):
    """The problems that all the cases have between them."""
    keys = [key for case in CASES.values() for key in case.facts["missing"]]
    return sorted((f"{root}/{key.removeprefix('s3://fixtures/')}", "missing") for key in keys)


def problems_in(reports):
    return sorted((each["uri"], each["kind"]) for one in reports for each in one["problems"])


class FlinkCase(GatedCase):
    def put(self, key, body):
        self.bucket.put(f"{self.prefix}/{key}", body)
        return f"{self.s3_root}/{key}"

    def put_files(self, *keys):
        return {self.put(key, b"12345"): 5 for key in keys}

    def commit(self, folder, metadata):
        return self.put(f"{folder}/_metadata", metadata).removesuffix("/_metadata")

    def verify(self, status, *arguments, **options):
        output, _ = self.finish(self.start("verify", "--json", *arguments, **options), status)
        return json.loads(output)["checkpoints"]

    def problems(self, status, *arguments, **options):
        return problems_in(self.verify(status, *arguments, **options))


class RealCasesTest(FlinkCase):
    def test_inspect_agrees_with_flinks_loader(self):
        for case in CASES.values():
            for facts in case.facts["metadata"]:
                with self.subTest(facts["key"]):
                    seen = self.ckpt_json("inspect", f"s3://fixtures/{facts['key']}")
                    self.assertEqual(
                        (seen["checkpoint_id"], seen["format_version"], len(seen["operators"])),
                        (facts["checkpoint_id"], facts["version"], facts["operator_count"]),
                    )
                    stored = case.facts["objects"]
                    self.assertCountEqual(
                        [
                            (each["uri"], each["size"], each.get("min_size"))
                            for each in seen["files"]
                        ],
                        [
                            (
                                each["uri"],
                                each["size"] or stored[each["uri"].removeprefix("s3://fixtures/")],
                                each.get("min_size"),
                            )
                            for each in facts["files"]
                        ],
                    )

    def test_verify_names_what_is_missing_and_nothing_else(self):
        expected = missing_under("s3://fixtures")
        self.assertTrue(expected)
        self.assertEqual(self.problems(DAMAGED, "s3://fixtures", "--deep"), expected)

    def test_a_copy_on_disk_needs_no_network(self):
        proxy = self.enterContext(Proxy(refuse(403, "AccessDenied")))
        for case in CASES.values():
            case.copy_to(self.scratch)
        reports = self.verify(DAMAGED, self.scratch, env=proxy.environment)
        self.assertEqual(len(reports), sum(len(case.facts["metadata"]) for case in CASES.values()))
        self.assertEqual(problems_in(reports), missing_under(f"file://{self.scratch}"))
        self.assertEqual(proxy.log, [])

    def test_a_job_may_be_renamed_in_its_copy(self):
        (job,) = CASES["v220-rocksdb-incremental"].copy_to(self.scratch).glob("checkpoints/*")
        renamed = shutil.move(job, self.scratch / "renamed")
        self.assertIn("ckpt cp", self.ckpt("verify", renamed))

    def test_inspect_shows_the_files_of_a_claimed_job(self):
        shown = self.ckpt("inspect", CASES["v220-claim"].url)
        self.assertRegex(shown, r"outside its job:\n.* s3://\S+/274d4723\w+/shared/")

    def test_deep_says_that_there_are_no_checksums(self):
        self.assertIn("no checksums", self.ckpt("verify", "--deep", CASES["v220-claim"].url))

    def test_restore_points_to_cp(self):
        pointer = self.ckpt("latest", CASES["v220-claim"].url)
        errors = self.ckpt_fails(FAILED, "restore", pointer, self.target)
        self.assertRegex(errors, "Flink.*ckpt cp")
        self.assert_nothing_restored()


class InspectTest(FlinkCase):
    def test_bytes_count_once_for_the_first_operator(self):
        sst = flink.absolute(f"{self.s3_job}/shared/sst", 1000)
        respelt = flink.absolute(f"{self.s3_job}/shared/sst".replace("s3:", "s3a:"), 1000)
        merged = f"{self.s3_job}/taskowned/merged"
        first = flink.incremental(
            [sst, respelt], [flink.relative("own", 30)], flink.inline(b"1234")
        )
        second = flink.incremental([sst], [flink.segment(merged, 50, 7)] * 2)
        operators = [
            flink.Operator([flink.Subtask(first)], name="first\x1b[2J"),
            flink.Operator([flink.Subtask(second)], name="second"),
        ]
        metadata = flink.metadata(operators)
        pointer = self.commit("job/chk-1", metadata)

        seen = self.ckpt_json("inspect", self.s3_job)
        parts = ("shared_size", "exclusive_size", "inline_size")
        sizes = [[each[part] for part in parts] for each in seen["operators"]]
        self.assertEqual(sizes, [[1000, 30, 4], [0, 7, 0]])
        self.assertEqual([each["size"] for each in seen["files"]], [30, 1000, None])
        self.assertEqual(seen["files"][2]["min_size"], 57)
        self.assertIn(r"first\x1b[2J", self.ckpt("inspect", pointer))
        (listed,) = self.ckpt_json("ls", self.s3_job)["checkpoints"]
        for each in (seen, listed, self.ckpt_json("latest", self.s3_job)):
            self.assertEqual(each["size"], len(metadata) + 1037)

    def test_metadata_past_the_size_limit_is_refused(self):
        folder = self.file_job / "chk-1"
        folder.mkdir(parents=True)
        with (folder / "_metadata").open("wb") as sparse:
            sparse.write(flink.metadata([], 1))
            sparse.truncate(2**30 + 1)
        self.assertIn("passes the limit of 1 GiB", self.ckpt_fails(FAILED, "inspect", folder))


class VerifyTest(FlinkCase):
    def test_each_kind_of_file_has_its_own_bounds(self):
        url = list(self.put_files(*(f"job/shared/{number}" for number in range(8))))
        files = [flink.absolute(url[0], 4), flink.absolute(url[1], 6), flink.absolute(url[2], -1)]
        files += [flink.segment(url[3], 1, 2), flink.segment(url[4], 4, 2)]
        logs = [flink.absolute(url[5], 3), flink.absolute(url[6], 4), flink.absolute(url[7], 5)]
        keyed = flink.changelog([flink.incremental(files)], [flink.log_files(logs)])
        pointer = self.commit("job/chk-1", flink.metadata([flink.Operator([flink.Subtask(keyed)])]))
        expected = [(url[number], "wrong_size") for number in (0, 1, 4, 5)]
        self.assertEqual(self.problems(DAMAGED, f"{pointer}/_metadata"), expected)

    def test_it_lists_full_folders_and_asks_for_scattered_files(self):
        files = self.put_files(*(f"job/shared/job_{number % 9}/{number}" for number in range(30)))
        files |= self.put_files("elsewhere/file")
        for number in range(4):
            self.bucket.put(f"{self.prefix}-{number}", b"1")
            files[f"{self.s3_root}-{number}"] = 1
        pointer = self.commit("job/chk-1", flink.checkpoint(files))
        proxy = self.enterContext(Proxy())
        self.verify(DONE, pointer, env=proxy.environment)
        listed = [each.query["prefix"] for each in proxy.log if "list-type" in each.query]
        self.assertCountEqual(
            listed, [f"{self.prefix}/job/{name}/" for name in ("chk-1", "shared")]
        )
        own = ("/chk-1/_metadata", "/chk-1/_manifest", "/_claims/1")
        asked = [each.key for each in proxy.log if each.key and not each.key.endswith(own)]
        self.assertEqual(len(asked), 5)

    def test_an_archived_file_is_damage(self):
        (url,) = files = self.put_files("job/shared/file")
        pointer = self.commit("job/chk-1", flink.checkpoint(files))

        def rule(exchange):
            reply = exchange.forward()
            if "/shared/" in exchange.entry.key:
                reply.headers.append(("x-amz-storage-class", "GLACIER"))
            exchange.answer(reply)

        proxy = self.enterContext(Proxy(rule))
        problems = self.problems(DAMAGED, pointer, env=proxy.environment)
        self.assertEqual(problems, [(url, "archived")])

    def test_a_refusal_is_not_damage(self):
        files = self.put_files(*(f"old/shared/{number}" for number in range(3)))
        pointer = self.commit("job/chk-1", flink.checkpoint(files))
        proxy = self.enterContext(Proxy())

        def deny(is_denied):
            denial = error_reply(403, "AccessDenied")
            proxy.rule = lambda each: each.answer(denial) if is_denied(each.entry) else each.reply()

        deny(lambda request: "/old/" in request.query.get("prefix", ""))
        self.verify(DONE, pointer, env=proxy.environment)
        deny(lambda request: "/old/" in request.query.get("prefix", request.key))
        self.assertIn("403", self.ckpt_fails(FAILED, "verify", pointer, env=proxy.environment))

    def test_one_that_is_disposed_meanwhile_is_not_damaged(self):
        pointer = self.commit("job/chk-1", flink.checkpoint(self.put_files("job/shared/file")))
        process = self.start_until(lambda each: "/shared/" in each.entry.key, "verify", pointer)
        for key in ("chk-1/_metadata", "shared/file"):
            self.bucket.delete(f"{self.prefix}/job/{key}")
        self.gate.open()
        self.assertNotIn("missing", self.finish(process, NOT_FOUND)[0])

    def test_what_cannot_be_read_is_never_sound(self):
        self.commit("job/chk-0", b"another program's")
        self.commit("job/chk-1", flink.checkpoint(self.put_files("job/shared/file")))
        self.commit("job/chk-2", flink.checkpoint({}, version=99))
        files = self.put_files("job/shared/file") | {"hdfs://node/log/dstl/file": 1}
        self.commit("job/chk-3", flink.checkpoint(files))
        results = [each["result"] for each in self.verify(FAILED, self.s3_job)]
        self.assertEqual(results, ["unknown", "sound", "unknown", "unknown"])

        self.commit("job/chk-4", flink.checkpoint({})[:-1])
        self.commit("job/chk-5", b"")
        results = [each["result"] for each in self.verify(DAMAGED, self.s3_job)]
        self.assertEqual(results[4:], ["damaged", "damaged"])
        states = [line.split()[-2] for line in self.ckpt("ls", self.s3_job).splitlines()[1:]]
        self.assertEqual(states, ["unreadable", "complete"] * 2 + ["damaged"] * 2)
        listed = self.ckpt_json("ls", self.s3_job)["checkpoints"]
        self.assertEqual([each["state"] for each in listed], states)
        self.assertIn("is damaged", self.finish(self.start("latest", self.s3_job))[1])
        for verb in ("restore", "cp"):
            self.assertIn("is empty", self.ckpt_fails(DAMAGED, verb, self.s3_job, self.target))

    def test_a_copy_in_another_bucket_is_checked_where_flink_reads(self):
        (original,) = files = self.put_files(f"{JOB}/shared/file")
        copy = flink_cases.bucket("plain-copy")
        copy.put(f"backup/{JOB}/shared/file", b"12345")
        copy.put(f"backup/{JOB}/chk-1/_metadata", flink.checkpoint(files))
        self.assertRegex(self.ckpt("verify", "s3://plain-copy"), f"{original}.*ckpt cp")
        self.bucket.delete(f"{self.prefix}/{JOB}/shared/file")
        self.assertEqual(self.problems(DAMAGED, "s3://plain-copy"), [(original, "missing")])

    def test_a_copy_is_understood_with_no_file_of_its_own_job(self):
        for number, key in enumerate([f"jobs/{OTHER_JOB}/shared/a", f"log/{JOB}/dstl/b"]):
            with self.subTest(key):
                folder = self.scratch / f"jobs/{JOB}/chk-{number}"
                folder.mkdir(parents=True)
                (folder / "_metadata").write_bytes(flink.checkpoint({f"{self.s3_root}/{key}": 5}))
                file = self.scratch / key
                self.assertEqual(self.problems(DAMAGED, folder), [(f"file://{file}", "missing")])
                file.parent.mkdir(parents=True)
                file.write_bytes(b"12345")
                self.verify(DONE, folder)

    def test_entropy_injection_is_no_move(self):
        keys = [f"x1y2/jobs/{JOB}/chk-1/a", f"z3w4/jobs/{JOB}/shared/b"]
        keys.append(f"q5r6/jobs/{OTHER_JOB}/shared/c")
        metadata = flink.checkpoint(self.put_files(*keys))
        (report,) = self.verify(DONE, self.commit(f"jobs/{JOB}/chk-1", metadata))
        self.assertIsNone(report["note"])

        for key, body in (
            dict.fromkeys(keys, b"12345") | {f"jobs/{JOB}/chk-1/_metadata": metadata}
        ).items():
            (self.scratch / key).parent.mkdir(parents=True, exist_ok=True)
            (self.scratch / key).write_bytes(body)
        files = self.ckpt_json("inspect", self.scratch / "jobs")["files"]
        self.assertCountEqual(
            [each["uri"] for each in files], [f"file://{self.scratch}/{key}" for key in keys]
        )


class RemoveTest(FlinkCase):
    def test_it_says_that_shared_files_are_left_to_gc(self):
        files = self.put_files("job/shared/a", "job/shared/b", "job/chk-1/own")
        pointer = self.commit("job/chk-1", flink.checkpoint(files))
        self.assertRegex(self.finish(self.start("rm", pointer))[1], "2 shared files.*'ckpt gc'")
        self.assertEqual(len(self.stored_keys("")), 2)
        self.ckpt("rm", self.commit("job/chk-2", flink.checkpoint({})[:-1]))
        self.assertEqual(self.stored_keys("chk-2/"), [])

    def test_a_savepoint_that_a_job_may_have_claimed_needs_force(self):
        def with_shared_file(**options):
            state = flink.incremental([flink.relative("sst", 5)])
            return flink.metadata([flink.Operator([flink.Subtask(state)])], **options)

        savepoints = {
            "native": with_shared_file(savepoint="NATIVE"),
            "native-with-no-shared-file": flink.checkpoint({"sst": 5}, savepoint="NATIVE"),
            "of-no-stated-kind": with_shared_file(version=3),
            "of-a-later-flink": flink.checkpoint({}, version=99),
        }
        for name, metadata in savepoints.items():
            with self.subTest(name):
                self.put_files(f"job/{SAVEPOINT}/sst")
                pointer = self.commit(f"job/{SAVEPOINT}", metadata)
                self.assertRegex(self.ckpt_fails(CONFLICT, "rm", pointer), "CLAIM.*--force")
                self.assertEqual(len(self.stored_keys("")), 2)
                self.ckpt("rm", pointer, "--force")
                self.assertEqual(self.stored_keys(""), [])

    def test_a_canonical_or_damaged_savepoint_needs_none(self):
        canonical = flink.checkpoint({"state": 5}, savepoint="CANONICAL")
        for metadata in (canonical, canonical[:30]):
            self.put_files(f"job/{SAVEPOINT}/state")
            self.ckpt("rm", self.commit(f"job/{SAVEPOINT}", metadata))
            self.assertEqual(self.stored_keys(""), [])

    def test_a_folder_of_entropy_injection_stays_while_its_checkpoint_does(self):
        needed, dead = (f"{random}/jobs/{JOB}/chk-1" for random in ("x1y2", "x1y"))
        self.put_files(f"{dead}/a")
        owner = self.commit(f"jobs/{JOB}/chk-1", flink.checkpoint(self.put_files(f"{needed}/a")))
        self.assertIn(f"'{owner}'", self.ckpt_fails(CONFLICT, "rm", f"{self.s3_root}/{needed}/"))

        def rule(exchange):
            is_owners = f"{self.prefix}/jobs/" in exchange.path
            return refuse(400, "InvalidRequest")(exchange) if is_owners else exchange.reply()

        self.finish(self.start_through(rule, "rm", f"{self.s3_root}/{needed}"), FAILED)
        removed = self.ckpt_json("rm", f"{self.s3_root}/{dead}/_metadata")
        self.assertEqual(removed, {"pointer": f"{self.s3_root}/{dead}", "objects_removed": 1})
        self.assertEqual(self.bucket.list_keys(f"{self.prefix}/x"), [f"{self.prefix}/{needed}/a"])

        self.finish(self.start("rm", owner))
        self.ckpt("rm", f"{self.s3_root}/{needed}")
        self.assertEqual(self.bucket.list_keys(self.prefix), [])

    def test_such_a_folder_needs_force_while_its_checkpoint_cannot_be_read(self):
        state = f"x1y2/jobs/{JOB}/chk-1"
        files = self.put_files(f"{state}/a")
        for metadata in (flink.checkpoint(files, version=99), flink.checkpoint(files)[:-1]):
            owner = self.commit(f"jobs/{JOB}/chk-1", metadata)
            errors = self.ckpt_fails(CONFLICT, "rm", f"{self.s3_root}/{state}")
            self.assertRegex(errors, f"'{owner}' may.*--force")
        self.ckpt("rm", f"{self.s3_root}/{state}", "--force")
        self.assertEqual(self.bucket.list_keys(f"{self.prefix}/x"), [])

    def test_such_a_folder_stays_on_disk_too(self):
        state = self.write("x1y2/job/chk-1/a")
        self.write("job/chk-1/_metadata").write_bytes(flink.checkpoint({f"file:{state}": 1}))
        self.ckpt_fails(CONFLICT, "rm", "chk-1", cwd=state.parent.parent)
        self.assertTrue(state.exists())


class LatestTest(FlinkCase):
    def finish_checkpoint(self, job, number):
        self.put(f"{job}/chk-{number}_$folder$", b"")
        return self.commit(f"{job}/chk-{number}", flink.checkpoint({}, number))

    def test_ids_order_a_job_and_commit_times_order_jobs(self):
        self.finish_checkpoint(OTHER_JOB, 500)
        newest = self.finish_checkpoint(JOB, 10)
        self.finish_checkpoint(JOB, 9)
        self.assertEqual(self.ckpt("latest", f"{self.s3_root}/{JOB}"), newest)
        output, _ = self.finish(self.start("latest", self.s3_root))  # Close times give a warning.
        self.assertEqual(output, f"{newest}\n")
        listed = self.ckpt_json("ls", self.s3_root)["checkpoints"]
        self.assertEqual([each["checkpoint_id"] for each in listed], [9, 10, 500])

    def test_data_without_metadata_is_passed_over(self):
        whole = self.finish_checkpoint(JOB, 10)
        self.put_files(f"{JOB}/chk-11/data")
        self.assertEqual(self.ckpt("latest", self.s3_root), whole)
        self.assertEqual([each["pointer"] for each in self.verify(DONE, self.s3_root)], [whole])
        self.ckpt_fails(NOT_FOUND, "verify", f"{self.s3_root}/{JOB}/chk-11")
        proxy = self.enterContext(Proxy(refuse(403, "AccessDenied")))
        self.ckpt_fails(FAILED, "latest", self.s3_root, env=proxy.environment)

    def test_a_new_job_does_not_inherit_an_older_ones_checkpoint(self):
        self.finish_checkpoint(OTHER_JOB, 500)
        for marker in ("shared/", "taskowned/", "chk-1/data"):
            self.put(f"{JOB}/{marker}", b"")
        self.ckpt_fails(NOT_FOUND, "latest", f"{self.s3_root}/{JOB}")
        chosen = self.ckpt_json("latest", self.s3_root)
        self.assertEqual(chosen["job"], f"{self.s3_root}/{OTHER_JOB}")
