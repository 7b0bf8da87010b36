"""Access points, named by their ARNs."""

from cli_case import MIB, USAGE
from front_case import EverydayCommands, FrontCase
from s3_front import ACCOUNT, AccessPoint


class AccessPointCase(FrontCase):
    def setUp(self):
        super().setUp()
        self.far = AccessPoint("far", "eu-west-1")
        self.serve(AccessPoint("door"), self.far)


class EverydayTest(EverydayCommands, AccessPointCase):
    pass


class ArnTest(AccessPointCase):
    def test_region_is_that_of_the_arn(self):
        self.job = f"{self.far.url}/job"
        self.save()
        self.save(env={"AWS_REGION": "ap-south-1"})
        self.assert_restores(self.save("-o", "region=us-west-2"))

    def test_copy_between_regions_goes_through_this_machine(self):
        self.write("whole", 2 * MIB)
        there = self.ckpt("cp", self.save(), f"{self.far.url}/job")
        self.assert_restores(self.ckpt("cp", there, f"{self.plain.url}/job"))
        self.assert_refused_only("CopyObject")

    def test_other_kinds_are_refused_by_name(self):
        for arn, kind in {
            f"s3::{ACCOUNT}:accesspoint/mfzwi23gnjvgw.mrap": "multi-region",
            f"s3-outposts:us-east-1:{ACCOUNT}:outpost/op-01234567/accesspoint/door": "outposts",
            f"s3-object-lambda:us-east-1:{ACCOUNT}:accesspoint/door": "object lambda",
        }.items():
            with self.subTest(kind):
                message = self.ckpt_fails(USAGE, "save", self.source, f"s3://arn:aws:{arn}/job")
                self.assertIn(kind, message.replace(arn, "").lower())
        self.assertEqual(self.front.calls, [])

    def test_malformed_arn_is_refused(self):
        for arn in (
            "arn:aws:s3:::plain",
            f"arn:aws:s3:us-east-1:{ACCOUNT}:accesspoint",
            f"arn:aws:s3:us-east-1:{ACCOUNT}:accesspoint/",
            "arn:aws:s3:us-east-1::accesspoint/door",
            f"arn:aws:s3:us-east-1:{ACCOUNT}:accesspoint/door.test",
            f"arn:aws:s3:us-east-1.test:{ACCOUNT}:accesspoint/door",
            f"arn:aws:s3:us-east-1:{ACCOUNT}.test:accesspoint/door",
            f"arn:aws:sqs:us-east-1:{ACCOUNT}:accesspoint/door",
        ):
            with self.subTest(arn):
                self.ckpt_fails(USAGE, "ls", f"s3://{arn}")
        self.assertEqual(self.front.calls, [])
