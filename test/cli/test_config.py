"""Options from a JSON file, and where they rank."""

import itertools
import json
import os

from cli_case import MIB, USAGE, CliCase

SECRET = "wJalrXUtnFEMI7K7MDENGbPxRfiCY"


class ConfigCase(CliCase):
    def setUp(self):
        super().setUp()
        self.config = self.scratch / "ckpt.json"
        self.numbers = itertools.count()

    def flag(self, text):
        self.config.write_bytes(text if isinstance(text, bytes) else text.encode())
        return "--config", self.config

    def refusal(self, text):
        return self.ckpt_fails(USAGE, "ls", self.file_job, *self.flag(text))


class FormsTest(ConfigCase):
    """A file of 100 bytes gets an object of its own only if inline_threshold was lowered."""

    def setUp(self):
        super().setUp()
        self.write("small", 100)

    def objects(self, *flags, **options):
        job = self.scratch / f"job-{next(self.numbers)}"
        self.ckpt("save", self.source, job, *flags, **options)
        return len(list(job.glob("chk-1/[!_]*")))

    def test_files_as_people_save_them(self):
        for text in (
            '{"inline_threshold": "99"}',
            '{"inline_threshold":99.0}',
            '\ufeff{\r\n\t"inline_threshold" : 99\r\n}\r\n',
            '# old Mac\r{"inline_threshold": 99}\r',
            '// a\n{ /* "b": {\n */ "inline_threshold" /**/ : 99 # c\n} // d',
            '{"inline_threshold": 99// it\'s "small\n,\n}',
            '{"Inline-THRESHOLD": 99}',
            '{"inline\\u005fthreshold": "\\u00399"}',
            '{"acl": "a//b#c/*\\"\\\\", "inline_threshold": 99, "region": "*/"}',
            '{"inline_only": false, "verify_tls": True, "timeout": null, "inline_threshold": 99}',
        ):
            with self.subTest(text):
                self.assertEqual(self.objects(*self.flag(text)), 1)

    def test_files_that_change_nothing(self):
        for text in (
            "",
            "\ufeff \r\n",
            "{}",
            '// {"inline_threshold": 0}',
            '{"inline_threshold": null}',
            '{"inline_threshold": 100}',
            '{"inline_threshold": 0, "inline_only": true}',
        ):
            with self.subTest(text):
                self.assertEqual(self.objects(*self.flag(text)), 0)

    def test_a_pipe(self):
        piped = ["sh", "-c", """echo '{"inline_threshold": 0}' | "$@" """, "sh"]
        self.assertEqual(self.objects("--config", "/dev/stdin", wrapper=piped), 1)

    def test_a_flag_outranks_the_file_in_any_order_and_spelling(self):
        config = self.flag('{"inline_threshold": 0}')
        self.assertEqual(self.objects("-o", f"Config-File={self.config}"), 1)
        self.assertEqual(self.objects(*config, "-o", "INLINE-threshold=100"), 0)
        self.assertEqual(self.objects("-o", "inline_threshold=100", *config), 0)

    def test_sizes_and_durations_as_people_type_them(self):
        """Each is the end of its option's range, or just past it, which shows its exact value."""
        for name, at_limit, past_it in (
            ("inline_threshold", ("1MiB", "1 mb", "1024k", MIB), ("1025 KB", "8MiB", MIB + 1)),
            ("stall_timeout", ("3600s", "60 min", "1H"), ("3601 seconds", "1.5h", 30)),
        ):
            for value in at_limit:
                self.objects(*self.flag(json.dumps({name: value})))
            for value in past_it:
                self.assertIn(f"{name} must be", self.refusal(json.dumps({name: value})))
        self.objects(*self.flag('{"part_size": "8 mb", "timeout": "30s"}'))

    def test_the_limit_on_its_size(self):
        largest = '{"inline_threshold": 0}'.rjust(MIB)
        self.assertEqual(self.objects(*self.flag(largest)), 1)
        self.assertIn(f"{self.config}: it is over {MIB} bytes", self.refusal(largest + " "))


class RefusalsTest(ConfigCase):
    def test_a_secret_in_place_of_the_name_is_not_shown(self):
        document = json.dumps({"secret_access_key": SECRET})
        for name in (
            document,
            document * 200,
            f"key={SECRET}.json",
            SECRET,
            f"a/{SECRET}/b",
            f"/{SECRET}",
        ):
            for flags in (["--config", name], ["-o", f"config_file={name}"]):
                with self.subTest(name[:60]):
                    errors = self.ckpt_fails(USAGE, "ls", self.file_job, "-v", *flags)
                    self.assertIn("give a file's name", errors)
                    self.assertNotIn(SECRET, errors)
        for name in ("absent.json", str(self.scratch / "absent")):
            self.assertIn(name, self.ckpt_fails(USAGE, "ls", self.file_job, "--config", name))

    def test_each_names_the_line_and_the_cause_but_no_secret(self):
        for member, cause in (
            ('"part_sise": "@"', "'part_sise'; the nearest known one is 'part_size'"),
            ('"aws_secret_access_key": "@"', "the nearest known one is 'secret_access_key'"),
            ('"@": "secret_access_key"', "unknown option;"),
            ('"part_size": "@"', "part_size must be a size from 5MiB to 1GiB"),
            ('"part_size":\n"5.5MiB"', "a whole number of MiB"),
            ('"max_parts": 2.5', "must be a whole number"),
            ('"verify_tls": "@"', "must be true or false"),
            ('"sse": "@"', "must be one of: default, s3, kms"),
            ('"sse_kms_key_id": "@"', "needs sse=kms"),
            ('"session_token": "@\\nmore"', "a line break"),
            ('"session_token": "@\\u0000"', "bad escape"),
            ('"session_token": "@\\users"', "bad escape"),
            ('"session_token": "@\\q"', "bad escape"),
            ('"session_token": "@', "no closing quote"),
            ('"session_token": @', "expected a string in double quotes"),
            ('"session_token" = "@"', "expected ':'"),
            ('"session_token": "@"\n"acl": "x"', "expected ',' or '}'"),
            ("'session_token': '@'", "expected a name in double quotes"),
            ('"s3": {"session_token": "@"}', "do not nest"),
            ('"no_proxy": ["@"]', "do not nest"),
            ('"Secret-Access-Key": "@"', "secret_access_key is already set on line 2"),
            ('"config_file": "@"', "cannot name another"),
            ("/* @", "no closing */"),
            ("} @", "text follows"),
        ):
            with self.subTest(member):
                text = '{ /*\r\n*/ "secret_access_key": "@",\r\n' + member + "\r\n}"
                message = self.refusal(text.replace("@", SECRET))
                self.assertIn(f"{self.config}, line 3: ", message)
                self.assertIn(cause, message)
                self.assertNotIn(SECRET[:8], message)

    def test_files_of_another_kind(self):
        for text, cause in (
            *(
                ("{}".encode(code), "zero byte; save it as UTF-8")
                for code in ("utf-16", "utf-16-le", "utf-16-be")
            ),
            (b'{"spill_dir": "caf\xe9"}', "not UTF-8"),
            ("region = eu-west-1", "expected a JSON object"),
            ('{"region": "eu-west-1"', "the file ends"),
        ):
            with self.subTest(text):
                self.assertRegex(self.refusal(text), f"ckpt.json, line 1: .*{cause}")

    def test_a_setting_that_s3_refuses_names_its_line(self):
        config = self.flag(f'{{\n"proxy": "ftp://me:{SECRET}@127.0.0.1"}}')
        message = self.ckpt_fails(USAGE, "ls", self.s3_job, *config)
        self.assertIn(f"option proxy in {self.config}, line 2 is not of the form", message)
        self.assertNotIn(SECRET, message)

    def test_a_file_that_cannot_be_read(self):
        for path, cause in (
            (self.config, "No such file"),
            (self.scratch, "Is a dir"),
            ("", "FILE"),
        ):
            self.assertIn(cause, self.ckpt_fails(USAGE, "ls", self.file_job, "--config", path))


class OverVariablesTest(ConfigCase):
    def test_every_verb_takes_the_file_over_the_variables(self):
        names = ("access_key_id", "secret_access_key", "region", "endpoint")
        config = self.flag(json.dumps({name: getattr(self.bucket, name) for name in names}))
        wrong = dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_REGION"), "not right")
        wrong["AWS_ENDPOINT_URL"] = os.environ["AWS_ENDPOINT_URL"] + "?"
        self.write("file")

        pointer = self.ckpt("save", self.source, self.s3_job, *config, env=wrong)
        self.assertEqual(self.ckpt("latest", self.s3_job, *config, env=wrong), pointer)
        self.assertIn(pointer, self.ckpt("ls", self.s3_job, *config, env=wrong))
        self.ckpt("restore", pointer, self.target, *config, env=wrong)
        self.assert_restored()
        self.ckpt("rm", pointer, *config, env=wrong)
        self.assertEqual(self.stored_keys("chk-1"), [])
