"""ckpt mirror and cp --target-option, on ckpt's own checkpoints."""

import json
import shutil
import signal

from cli_case import CONFLICT, DAMAGED, DONE, FAILED, KIB, MIB, NOT_FOUND, USAGE
from mirror_case import MirrorCase
from proxy import FAULTS, Exchange, flip_reply, flip_request, flipped

LARGE = MIB + 1  # Too large for a pack.


class MirrorTest(MirrorCase):
    def save(self, *flags, job="job", **options):
        return self.ckpt(
            "save", self.source, f"{self.s3_root}/{job}", "--incremental", *flags, **options
        )

    def shared(self, job="job"):
        return set(self.bucket.list_keys(f"{self.prefix}/{job}/shared/"))

    def assert_standby_restores(self, job="job"):
        shutil.rmtree(self.target, ignore_errors=True)
        self.at_standby("restore", f"{self.s3_root}/{job}", self.target)
        self.assert_restored()

    def test_only_what_is_new_is_read_and_sent_and_what_is_old_is_freed(self):
        self.write("kept", LARGE)
        for number in (1, 2, 3):
            self.write("replaced", 30 * KIB)
            before = self.shared()
            self.save("--keep", "1")
            new = self.shared() - before
            job = self.mirror()["job"]
            self.assertEqual((job["result"], job["checkpoint_id"]), ("copied", number))
            self.assertCountEqual(self.writes("/shared/"), new)
            self.assertEqual({e.key for e in self.from_proxy.log if "/shared/" in e.key}, new)
        self.assertEqual((self.standby_ids(), job["checkpoints_removed"]), ([2, 3], 1))
        self.assertEqual(self.mirror()["job"]["result"], "unchanged")
        self.assertEqual(self.writes(), [])
        self.mirror("--keep", "1")
        self.assertEqual(set(self.standby.list_keys(f"{self.prefix}/job/shared/")), self.shared())

        self.ckpt("rm", f"{self.s3_job}/chk-3")
        self.finish(self.start_mirror(), NOT_FOUND)
        self.save(job="other")
        self.assertEqual(list(self.mirror("--keep", "1")), ["other"])
        self.assert_standby_restores()

    def test_the_target_is_sound_after_each_write_and_a_killed_run_is_finished(self):
        for number in (1, 2, 3):
            self.write("file", 30 * KIB)
            self.save("--keep", "1")
            faults = []
            if number == 2:
                self.to_proxy.rule = self.verifying("job", faults)
            if number == 3:
                self.assertTrue(self.kill_at_write(4, "--keep", "1"))
            self.mirror("--keep", "1")
            self.assertEqual((faults, self.standby_ids()), ([], [number]))
        self.assertEqual(len(self.standby_keys("job/shared/")), 1)
        self.assert_standby_restores()

    def test_damage_fails_its_job_alone_and_displaces_nothing(self):
        for job in ("packed", "whole"):
            self.save("--allow-empty", job=job)
        self.mirror()
        for job, size in (("packed", 30 * KIB), ("whole", LARGE), ("job", 30 * KIB)):
            self.write("file", size)
            self.save(job=job)
        for key in self.shared("packed") | self.shared("whole"):
            self.bucket.put(key, flipped(self.bucket.get(key)))
        jobs = self.mirror("--keep", "1", status=DAMAGED)
        for job in ("packed", "whole"):
            self.assertEqual((jobs[job]["result"], jobs[job]["error"]), ("failed", "damaged"))
            self.assertEqual(self.at_standby("latest", f"{self.s3_root}/{job}")["checkpoint_id"], 1)
            self.assertEqual(self.standby_keys(f"{job}/shared/"), [])
        self.assert_standby_restores()

    def test_bits_that_flip_on_either_leg_are_sent_again_and_nothing_spills(self):
        self.write("packed", 30 * KIB)
        self.write("in parts", 6 * MIB)
        self.save()
        seen = set()

        def once(method, fault):
            def rule(exchange):
                request = (exchange.command, exchange.entry.key)
                is_hit = request[0] == method and request[1] in shared and request not in seen
                seen.add(request)
                (fault if is_hit else Exchange.reply)(exchange)

            return rule

        shared = self.shared()
        self.from_proxy.rule = once("GET", flip_reply)
        self.to_proxy.rule = once("PUT", flip_request)
        self.mirror(
            *("-o", "memory_budget=1MiB", "-o", "part_size=5MiB", "-o", "spill_dir=absent"),
            *("--target-option", "spill_dir=absent"),
        )
        self.assert_standby_restores()

    def test_it_goes_on_with_the_successor_of_a_removed_checkpoint_and_keeps_what_was_sent(self):
        self.write("kept", LARGE)
        self.save()
        (kept,) = self.shared()
        # Objects are copied in the order of their names, so make one that comes after.
        while len(late := {key for key in self.shared() if key > kept}) == 0:
            self.write("replaced", 30 * KIB)
            self.save("--keep", "1")

        def rule(exchange):
            if exchange.command == "GET" and exchange.entry.key in late:
                self.gate.hold()
            exchange.reply()

        self.from_proxy.rule = rule
        process = self.start_mirror()
        self.gate.wait_until_reached()
        self.write("replaced", 30 * KIB)
        newest = self.save("--keep", "1")
        self.gate.open()
        job = self.jobs_of(self.finish(process)[0])["job"]
        self.assertEqual(job["pointer"], newest)
        self.assertEqual(self.writes(kept.rpartition("/")[2]), [kept])
        self.assertEqual(self.standby_ids(), [job["checkpoint_id"]])
        self.assert_standby_restores()

    def test_a_job_that_runs_at_the_target_is_left_alone(self):
        self.write("file", 30 * KIB)
        jobs = ("acquired", "rewound", "started")
        for job in jobs:
            self.save("--id", "5", job=job)
        self.mirror()
        self.at_standby("acquire", f"{self.s3_root}/acquired")
        self.ckpt("rm", f"{self.s3_root}/rewound/chk-5")
        self.save("--id", "1", job="rewound")

        # The ledger then names the very id that the job at the standby takes.
        self.save(job="started")
        self.assertTrue(self.kill_at_write(1))
        self.write("file", 30 * KIB)
        self.save(job="started", env=self.standby_environment)
        for job in ("acquired", "started"):
            self.save(job=job)
        before = self.standby_keys()
        reports = self.mirror("--keep", "1", status=CONFLICT)
        self.assertEqual([reports[job]["error"] for job in jobs], ["conflict"] * 3)
        self.assertEqual((self.standby_keys(), self.writes()), (before, []))

    def test_every_outlasts_an_outage_and_stops_on_a_signal(self):
        self.write("file", 30 * KIB)
        self.save()
        self.to_proxy.rule = FAULTS["denied"]
        process = self.start_mirror("--every", "50ms")
        self.assertEqual(json.loads(process.stdout.readline())["error"], "denied")
        self.to_proxy.rule = Exchange.reply
        while json.loads(process.stdout.readline())["error"]:
            pass
        process.send_signal(signal.SIGTERM)
        self.finish(process, DONE)
        self.assert_standby_restores()

    def test_overlap_is_refused_only_on_one_store(self):
        self.save("--allow-empty")
        (self.scratch / "link").symlink_to(self.source)
        alias = ["--target-option", f"endpoint={self.from_proxy.url}"]
        for operands in (
            [self.s3_root, self.s3_root.replace("s3", "s3a", 1)],
            [self.s3_job, self.s3_root],
            [self.s3_root, f"{self.s3_root}/copy", *alias],
            [self.s3_job, self.s3_root, *alias],
            [self.source, "link/copy", "--every", "1s"],
        ):
            self.assertIn("overlap", self.ckpt_fails(USAGE, "mirror", *operands))
        self.assertEqual([key for key in self.bucket.list_keys(self.prefix) if "_probe" in key], [])
        self.ckpt("mirror", self.s3_root, f"{self.s3_root}-copy")

    def test_cp_reaches_another_server_and_no_token_crosses(self):
        self.write("file", 30 * KIB)
        pointer = self.save()
        everything = {"Effect": "Allow", "Action": "s3:*", "Resource": "arn:aws:s3:::*"}
        policy = json.dumps({"Version": "2012-10-17", "Statement": [everything]})
        ours, theirs = self.bucket.assume_role(policy), self.standby.assume_role(policy)
        profile = "".join(f"{name.lower()} = {value}\n" for name, value in theirs.items())
        profiles = self.scratch / "profiles"
        profiles.write_text(
            f"[profile bare]\n{profile}[profile dr]\n{profile}endpoint_url = {self.to_proxy.url}\n"
        )
        env = self.from_proxy.environment | ours | {"AWS_CONFIG_FILE": str(profiles)}

        def cp(status, *options):
            flags = [f"--target-option={each}" for each in options]
            command = ["-v", "cp", self.s3_job, self.s3_job, "-o", "storage_class=NONSENSE", *flags]
            output, errors = self.finish(self.start(*command, env=env), status)
            for each in (ours, theirs):
                self.assertNotIn(each["AWS_SECRET_ACCESS_KEY"], errors)
                self.assertNotIn(each["AWS_SESSION_TOKEN"], errors)
            return output + errors

        secret = theirs["AWS_SECRET_ACCESS_KEY"]
        endpoint = f"endpoint={self.to_proxy.url}"
        self.assertIn("temporary credentials", cp(USAGE, endpoint))
        self.assertIn("temporary credentials", cp(USAGE, "profile=bare"))
        self.assertIn("KEY=VALUE", cp(USAGE, f"={secret}"))
        self.assertEqual(self.from_proxy.log + self.to_proxy.log, [])
        cp(FAILED, endpoint, "access_key_id=wrong", f"secret_access_key={secret}")
        self.assertTrue(cp(DONE, "profile=dr").startswith(f"{pointer}\n"))
        for proxy, allowed in ((self.from_proxy, ours), (self.to_proxy, theirs)):
            tokens = {each.header("x-amz-security-token") for each in proxy.log} - {None}
            self.assertEqual(tokens, {allowed["AWS_SESSION_TOKEN"]})
        self.assert_standby_restores()
