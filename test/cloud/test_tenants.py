"""The buckets of Ceph's tenants, named TENANT:BUCKET."""

from cli_case import MIB, USAGE
from front_case import FrontCase
from s3_front import Bucket


class TenantTest(FrontCase):
    def setUp(self):
        super().setUp()
        self.serve(Bucket("team_a:bucket"))

    def test_name_goes_in_the_path_and_in_the_source_of_a_copy(self):
        """The Front checks signatures against a path with the colon as %3A."""
        self.write("whole", 2 * MIB)
        pointer = self.save("-o", "addressing=virtual")
        self.assertEqual(pointer, "s3://team_a:bucket/jobs/job/chk-1")
        self.assert_restores(self.ckpt("cp", pointer, "s3://team_a:bucket/copy"))
        self.assertEqual({each.target[:16] for each in self.front.log}, {"/team_a%3Abucket"})
        self.assert_restores(self.ckpt("cp", pointer, f"{self.plain.url}/job"))
        sources = [call.headers["x-amz-copy-source"] for call in self.front.calls_of("CopyObject")]
        self.assertEqual({each.lstrip("/").split("/")[0] for each in sources}, {"team_a%3Abucket"})

    def test_keys_and_addresses_are_still_refused(self):
        for place in (
            "key:hunter2@bucket",
            "key:hunter2/more@bucket",
            "key:hunter2@team_a:bucket",
            "localhost:9000/bucket",
            "minio:9000/bucket",
            "store.test:9000/bucket",
            "127.0.0.1:9000/bucket",
            "[::1]:9000/bucket",
            "http://store.test/bucket",
            "team_a:",
            "team_a:bucket:more",
        ):
            with self.subTest(place):
                message = self.ckpt_fails(USAGE, "ls", f"s3://{place}/job")
                self.assertNotIn("hunter2", message)
        self.assertEqual(self.front.calls, [])
