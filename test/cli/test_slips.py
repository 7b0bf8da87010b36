"""Paths that were surely meant as something else, and folders that only look like them."""

import os
import shutil

from cli_case import NOT_FOUND, USAGE, CliCase

ACCESS_POINT = "arn:aws:s3:eu-west-1:123456789012:accesspoint/name/job"
CONSOLE = "https://eu-west-1.console.aws.amazon.com/s3"
BUCKETS = [
    "arn:aws:s3:::bucket/job",
    "arn:aws-cn:s3:::bucket/job/*",
    "s3:/bucket/job",
    "s3:bucket/job",
    "s3//bucket/job",
    "S3A//bucket/job",
    "s3;//bucket/job",
    "s3 ://bucket/job",
    "s3n://bucket/job",
    "s3:\\\\bucket\\job",
    "s3:s3.amazonaws.com/bucket/job",
    " s3://bucket/job",
    "\ufeffs3://bucket/job\r",
    '"s3://bucket/job"',
    "\u201cs3://bucket/job\u201d",
    "'s3:bucket/job'",
    "bucket.s3.amazonaws.com/job",
    "s3.eu-west-1.amazonaws.com/bucket/job",
    "https://bucket.s3-eu-west-1.amazonaws.com/job?X-Amz-Signature=secret",
    "https//bucket.s3.amazonaws.com/job/",
    f"{CONSOLE}/buckets/bucket?region=eu-west-1&prefix=job%2F&showversions=false",
]
OTHERS = {
    ACCESS_POINT: f"write s3://{ACCESS_POINT}\n",
    "arn:aws:iam::123456789012:role/name": "write s3://bucket/folder",
    "host:9000/bucket/job": "s3://bucket/job and set the option endpoint=host:9000\n",
    "127.0.0.1:9/bucket": "s3://bucket and set the option endpoint=127.0.0.1:9\n",
    "http://host:9000/bucket": "s3://bucket and set the option endpoint=http://host:9000\n",
    "https://key:secret@host/bucket": "write s3://bucket/folder",
    "s3:key:a/secret@bucket": "write s3://bucket/folder",
    "s3://bucket/job ": "ends in a space",
    "gs:bucket/job": "another kind of store",
    "file//data": "file:///absolute/path",
}
PATHS = {
    "~/job": "write /home/user/job",
    "~user/job": "write the full path",
    "$STORE/job": "holds $STORE,",
    "$store": "holds $store,",
    "jobs/job-$POD": "holds $POD,",
    "${STORE}/job": "holds ${STORE},",
    "jobs/$(POD_NAME)": "holds $(POD_NAME),",
    "{{ .Values.store }}/job": "holds {{ .Values.store }},",
    "%STORE%/job": "holds %STORE%,",
    "job\r": "write job",
    " /data/job": "write /data/job",
    '"job"': "write job",
    "C:\\job": "another machine",
    "user@host:job": "another machine",
}


class SlipTest(CliCase):
    def setUp(self):
        super().setUp()
        self.write("state")
        self.folder = self.target.parent

    def refusal(self, *arguments):
        errors = self.ckpt_fails(USAGE, *arguments, cwd=self.folder, env={"HOME": "/home/user"})
        self.assertEqual(os.listdir(self.folder), [])
        self.assertNotIn("secret", errors)
        return errors

    def test_a_job_is_refused_with_the_form_that_was_meant(self):
        slips = dict.fromkeys(BUCKETS, "write s3://bucket/job\n") | OTHERS | PATHS
        slips[f"{self.folder}/${{JOB}}"] = "holds ${JOB},"
        for text, words in slips.items():
            with self.subTest(text):
                self.assertIn(words, self.refusal("save", self.source, text))

    def test_both_ends_of_a_copy_are_checked(self):
        self.ckpt("save", self.source, self.file_job)
        for operands in ((self.file_job, BUCKETS[0]), (BUCKETS[0], self.file_job)):
            self.assertIn("s3://bucket/job", self.refusal("cp", *operands))

    def test_dir_is_checked_too(self):
        self.ckpt("save", self.source, self.file_job)
        urls = ["s3://key:secret@bucket/job", "s3:bucket", '"s3://bucket"', "arn:aws:s3:::bucket"]
        slips = dict.fromkeys(urls, "not a URL; the order is") | PATHS
        slips[f"file://{self.target}"] = f"write {self.target};"
        for text, words in slips.items():
            with self.subTest(text):
                self.assertIn(words, self.refusal("save", text, self.file_job))
                self.assertIn(words, self.refusal("restore", self.file_job, text))

    def test_names_that_only_look_odd_are_folders(self):
        names = ["a:b", "s3/job", "s3 jobs", "run-10:30/job", "2024-05-01T10:00", "job@10:30"]
        names += ["Outer$Inner", "a/$x", "%C3%A9", "~job", "users'", "example.com/job", "files//a"]
        for name in names:
            with self.subTest(name):
                self.ckpt("save", self.source, name, cwd=self.folder)
                self.assertTrue((self.folder / name / "chk-1").is_dir())

    def test_a_store_that_has_such_a_name_opens(self):
        for name in ("arn:x", BUCKETS[0], "s3//bucket", "~/job", "a/$JOB", "host:9000", "job "):
            with self.subTest(name):
                self.ckpt("save", self.source, f"./{name}")
                self.assertRegex(self.ckpt("save", self.source, name, "--keep=1"), "chk-2$")
                self.ckpt_fails(NOT_FOUND, "latest", f"{name}/chk-1")
                shutil.rmtree(self.target, ignore_errors=True)
                self.ckpt("restore", name, self.target)
                self.assert_restored()
        for name in ("~/other", "s3//other", "arn:aws:s3:::bucket/other"):
            self.ckpt_fails(USAGE, "save", self.source, name)

    def test_a_scheme_in_capitals_is_understood(self):
        pointer = self.ckpt("save", self.source, self.s3_job.replace("s3", "S3", 1))
        self.assertEqual(pointer, f"{self.s3_job}/chk-1")
