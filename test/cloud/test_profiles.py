"""AWS's config and credentials files: their keys, syntax and encodings."""

import json
import os
import select
import time
from datetime import datetime, timezone

from issuers import ROLE, STORE, CloudCase, signer, stage, wait_until
from proxy import refuse

ID, SECRET = STORE.access_key_id, STORE.secret_access_key
KEYS = f"aws_access_key_id = {ID}\naws_secret_access_key = {SECRET}\n"
WRONG_KEYS = "aws_access_key_id = wrong\naws_secret_access_key = wrong\n"
LARGEST_FILE, LARGEST_OUTPUT, LONGEST_CHAIN = 4 << 20, 1 << 20, 8
UTC = timezone.utc


def role(name, *lines):
    return "\n".join([f"[profile {name}]", f"role_arn = {ROLE}-{name}", *lines, ""])


class Choice(CloudCase):
    def test_the_files_are_found_in_the_home_folder(self):
        self.file(".aws/credentials", f"[default]\n{KEYS}")
        config = self.file(".aws/config", "[default]\nregion = eu-west-3\n")
        unset = dict.fromkeys(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_REGION"], "")
        host = self.host(unset)
        source = f"profile default in {config}, line 2"
        self.assertEqual(self.setting(host, "region"), ("eu-west-3", source))
        self.assertEqual(self.signed_by(host), ID)

    def test_which_keys_hold(self):
        wrong = {"AWS_ACCESS_KEY_ID": "wrong", "AWS_SECRET_ACCESS_KEY": "wrong"}
        two = f"[default]\n{WRONG_KEYS}[profile a]\n{KEYS}"
        for config, credentials, variables, options in [
            (f"[default]\n{WRONG_KEYS}", f"[default]\n{KEYS}", {}, {}),
            (f"[profile default]\n{WRONG_KEYS}[default]\n{KEYS}", "", {}, {}),
            (f"[default]\n{WRONG_KEYS}[profile default]\n{KEYS}", "", {}, {}),
            ("", f"[default]\n{KEYS}[Default]\n{WRONG_KEYS}[ default ]\n{WRONG_KEYS}", {}, {}),
            (f"[default]\n{KEYS}", f"[Default]\n{WRONG_KEYS}", {}, {}),
            ("[default]\nregion = r\n", f"[Default]\n{KEYS}", {}, {}),
            ("", f"[a]\n[DEFAULT]\n{KEYS}", {"AWS_PROFILE": "a"} | self.container(), {}),
            ("[default]\naws_session_token = stale\n", f"[default]\n{KEYS}", {}, {}),
            ("[default]\ncredential_process = false\n", f"[default]\n{KEYS}", {}, {}),
            (f"[default]\nsso_session = s\n{KEYS}", "", {}, {}),
            (two, "", {"AWS_PROFILE": "a", "AWS_DEFAULT_PROFILE": "default"}, {}),
            (two, "", {"AWS_DEFAULT_PROFILE": "a"}, {}),
            (two, "", wrong | {"AWS_PROFILE": "default"}, {"profile": "a"}),
            (f'[profile "a b"]\n{KEYS}', "", {"AWS_PROFILE": "a b"}, {}),
            ("", f"[Default]\n{KEYS}", {"AWS_PROFILE": "Default"}, {}),
        ]:
            with self.subTest(variables=variables, options=options):
                host = self.host(self.profiles(config, credentials) | variables, **options)
                self.assertEqual(self.signed_by(host), ID)

    def test_a_config_file_given_as_the_credentials_file(self):
        files = self.profiles(credentials=f"[profile a]\n{KEYS}[profile default]\n{KEYS}")
        path = files["AWS_SHARED_CREDENTIALS_FILE"]
        words = (path, "profile a", "AWS_PROFILE", "header is [name]")
        self.assert_does_not_open(files | {"AWS_PROFILE": "a"}, *words)
        self.assert_fails(self.host(files), "denied", path, "profile default")

    def test_a_header_that_the_cli_passes_over_displaces_no_other_source(self):
        files = self.profiles(credentials=f"[Default]\n{KEYS}")
        self.assertEqual(self.signed_by(self.host(files | self.container())), self.issued[0].id)
        self.issuer.rule = refuse(403, "Forbidden")
        host = self.host(files | self.instance())
        self.assert_fails(host, "denied", "credentials, line 1, as [default]", "IMDSv2")

    def test_the_older_name_of_the_token(self):
        keys = self.issue()
        text = f"[default]\naws_access_key_id = {keys.id}\naws_secret_access_key = {keys.secret}\n"
        host = self.host(self.profiles(credentials=f"{text}aws_security_token = {keys.token}"))
        self.assertEqual(self.signed_by(host), keys.id)

    def test_the_names_of_the_files_are_expanded(self):
        self.file("keys", f"[default]\n{KEYS}")
        for path in ("$HOME/keys", "${HOME}/k${REST}", "~/k$REST"):
            variables = {"AWS_SHARED_CREDENTIALS_FILE": path, "REST": "eys"}
            self.assertEqual(self.signed_by(self.host(variables | self.container())), ID)

    def test_the_files_that_preceded_profiles(self):
        self.file(".boto", f"[Credentials]\n{KEYS}[Boto]\nnonsense\n")
        ec2 = self.file("ec2", f"AWSAccessKeyId={ID}\nAWSSecretKey={SECRET}\n")
        for variables in ({"BOTO_CONFIG": "~/.boto"}, {"AWS_CREDENTIAL_FILE": ec2}):
            self.assertEqual(self.signed_by(self.host(variables | self.container())), ID)
        self.assert_does_not_open({"AWS_CREDENTIAL_FILE": "~/none"}, "AWS_CREDENTIAL_FILE", "none")

    def test_what_needs_a_person_is_told_the_way_round(self):
        advice = "credential_process = aws configure export-credentials --profile a"
        for config, need in [
            ("[profile a]\nlogin_session = s\n", "browser"),
            (role("a", "source_profile = a", "mfa_serial = m", KEYS), "MFA"),
        ]:
            files = self.profiles(config)
            self.assert_does_not_open(files, files["AWS_CONFIG_FILE"], need, advice, profile="a")

    def test_other_settings_of_the_address(self):
        """Only describe is called: these addresses are not the test's own."""
        for lines, expected in [
            ("region = aws-global", ".s3.us-east-1."),
            ("region = fips-us-east-2", ".s3-fips.us-east-2."),
            ("region = us-east-2-fips", ".s3-fips.us-east-2."),
            ("s3 =\n  use_dualstack_endpoint = true", ".s3.dualstack.us-east-1."),
        ]:
            unset = {"AWS_REGION": "", "AWS_ENDPOINT_URL_S3": ""}
            environment = self.environment(self.profiles(f"[default]\n{lines}")) | unset
            host = stage.Host(self.root, {}, env=environment)
            self.addCleanup(host.close, None)
            self.assertIn(expected, self.setting(host, "endpoint")[0])


class Roles(CloudCase):
    def chain(self, length):
        roles = [role(number, f"source_profile = {number + 1}") for number in range(length)]
        return self.profiles("".join(roles), f"[{length}]\n{KEYS}") | {"AWS_PROFILE": "0"}

    def test_each_role_of_a_chain_is_assumed_with_the_one_before(self):
        last = self.signed_by(self.host(self.chain(LONGEST_CHAIN)))
        signers = [*map(signer, self.issuer.log), last]
        self.assertEqual(signers, [ID, *(keys.id for keys in self.issued)])
        roles = [f"{ROLE}-{number}" for number in reversed(range(LONGEST_CHAIN))]
        self.assertEqual([form["RoleArn"] for form in self.forms], roles)
        self.assert_does_not_open(self.chain(LONGEST_CHAIN + 1), "over 8 roles")

    def test_a_profile_may_be_its_own_source(self):
        lines = ["external_id = e", "role_session_name = s", "duration_seconds = 900"]
        host = self.host(self.profiles(role("default", "source_profile = default", KEYS, *lines)))
        self.assertEqual(self.signed_by(host), self.issued[0].id)
        sent = [
            self.forms[0][name] for name in ("ExternalId", "RoleSessionName", "DurationSeconds")
        ]
        self.assertEqual(sent, ["e", "s", "900"])

    def test_a_web_identity(self):
        config = role("default", f"web_identity_token_file = {self.file('token', 'jwt')}")
        self.assertEqual(self.signed_by(self.host(self.profiles(config))), self.issued[0].id)
        self.assertEqual(self.forms[0]["WebIdentityToken"], "jwt")

    def test_a_role_with_a_source_outranks_the_role_of_the_pod_and_keys_do_not(self):
        files = self.profiles(role("a", "source_profile = default"), f"[default]\n{KEYS}")
        for name, role_arn, by in [("a", f"{ROLE}-a", ID), ("default", ROLE, None)]:
            host = self.host(files | self.web_identity() | {"AWS_PROFILE": name})
            self.assertEqual(self.signed_by(host), self.issued[-1].id)
            self.assertEqual(self.forms[-1]["RoleArn"], role_arn)
            self.assertEqual(signer(self.issuer.log[-1]), by)

    def test_each_credential_source(self):
        variables = {"AWS_ACCESS_KEY_ID": ID, "AWS_SECRET_ACCESS_KEY": SECRET}
        variables |= self.container() | self.instance()
        for source, path in [
            ("Environment", "/"),
            ("EcsContainer", "/v1/credentials"),
            ("Ec2InstanceMetadata", "/latest/api/token"),
        ]:
            self.issuer.log.clear()
            files = self.profiles(role("a", f"credential_source = {source}"))
            host = self.host(files | variables, profile="a")
            self.assertEqual(self.signed_by(host), self.issued[-1].id)
            self.assertEqual(self.issuer.log[0].target, path)
            self.assertEqual(signer(self.issuer.log[-1]), ID if path == "/" else self.issued[-2].id)

    def test_a_role_that_cannot_work_says_why(self):
        for config, cause in [
            (role("a", "source_profile = b") + role("b", "source_profile = a"), "circle"),
            (role("a", "source_profile = a"), "circle"),
            (role("a", "source_profile = b"), "the profile b, named by profile a"),
            (role("a"), "no source_profile"),
            (role("a", "credential_source = EcsContainer"), "that has credentials"),
            (role("a", "credential_source = Ec2"), "line 3: credential_source must be"),
            (role("a", "source_profile = a", "credential_source = Environment"), "keep one"),
            (f"[profile a]\nrole_arn =\nsource_profile = a\n{KEYS}", "is empty"),
            (f"[profile a]\nrole_arn =\n  {ROLE}\n{KEYS}", "line 3: role_arn cannot run on"),
            ("[profile a]\nweb_identity_token_file = t", "no role_arn"),
        ]:
            with self.subTest(cause):
                files = self.profiles(config)
                self.assert_does_not_open(files, files["AWS_CONFIG_FILE"], cause, profile="a")


class Process(CloudCase):
    def running(self, command):
        return self.host(self.profiles(f"[default]\ncredential_process = {command}\n"))

    def printing(self, text):
        return self.running(f'cat "{self.file("the output", text)}"')

    def test_its_output_is_taken_up_to_the_limit(self):
        keys = self.issue()
        text = json.dumps({"Version": 1} | keys.fields()).ljust(LARGEST_OUTPUT)
        self.assertEqual(self.signed_by(self.printing(text)), keys.id)
        self.assert_fails(self.printing(f"{text} "), "denied", f"over {LARGEST_OUTPUT} bytes")

    def test_it_gets_the_arguments_that_the_cli_would_pass(self):
        output = self.file("output", json.dumps(self.issue().fields()))
        script = self.file("script", f'printf "%s|" "$@" >{self.folder}/arguments; cat {output}')
        for rest, expected in [
            ("\n  --account=prod\n\n  # why\n  --role a", "--account=prod|--role|a|"),
            (" \\\n  --account=prod # why", "--account=prod|"),
            (" 'a #1' u?a=1&b=2;c=3", "a #1|u?a=1&b=2;c=3|"),
        ]:
            self.signed_by(self.running(f"sh {script}{rest}"))
            self.assertEqual((self.folder / "arguments").read_text(), expected)

    def test_it_outranks_keys_in_the_config_file(self):
        keys = self.issue()
        command = f"cat {self.file('output', json.dumps(keys.fields()))}"
        self.assertEqual(self.signed_by(self.running(f"{command}\n{KEYS}")), keys.id)

    def test_other_forms_of_expiry_lead_to_renewal(self):
        for form in (int, lambda s: int(s * 1000), lambda s: str(datetime.fromtimestamp(s, UTC))):
            old, new = self.issue(), self.issue()
            host = self.printing(json.dumps(old.fields() | {"Expiration": form(time.time())}))
            self.assertEqual(self.signed_by(host), old.id)
            self.file("the output", json.dumps(new.fields()))
            wait_until(lambda host=host, new=new: self.signed_by(host) == new.id)

    def test_a_failure_gives_its_status_and_none_of_its_words(self):
        host = self.running(f"echo {SECRET}; echo {SECRET} >&2; exit 3")
        self.assert_fails(host, "denied", "status 3", f"profile default in {self.folder}/config")
        self.assert_fails(self.running(f"{self.folder}/absent"), "denied", "status 127")

    def test_bad_output_is_not_quoted(self):
        good = {"AccessKeyId": ID, "SecretAccessKey": SECRET}
        for text, cause in [
            ("", "cannot be read"),
            (SECRET, "cannot be read"),
            (json.dumps(good)[:-1], "cannot be read"),
            (json.dumps(good | {"AccessKeyId": 1}), "is missing"),
            (json.dumps(good | {"Expiration": SECRET}), "ISO 8601"),
            (json.dumps(good | {"Expiration": True}), "ISO 8601"),
            (json.dumps(good | {"Version": 2}), "another Version"),
            (json.dumps(good | {"SessionToken": f"{SECRET}\r\nx: y"}), "line break"),
        ]:
            with self.subTest(cause):
                self.assert_fails(self.printing(text), "denied", "credential_process", cause)

    def test_one_that_hangs_ends_with_the_storage_and_so_do_its_children(self):
        os.mkfifo(pipe := self.folder / "pipe")
        reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
        self.addCleanup(os.close, reader)
        host = self.running(f"(echo; sleep 30) >{pipe} & wait")
        host.deadline_ms = 500
        self.assert_fails(host, "timed_out", "yet from the credential_process")
        self.assertTrue(select.select([reader], [], [], 10)[0])
        self.assertEqual(os.read(reader, 9), b"\n")
        host.process.stdin.close()
        self.assertEqual(host.process.wait(10), 0)
        self.assertTrue(select.select([reader], [], [], 10)[0], "a child still has the pipe open")


class Syntax(CloudCase):
    def test_files_as_people_save_them_give_the_same_result(self):
        clean = f"[default]\n{KEYS}region = eu-west-3\n"
        broken = "[profile other\nnonsense\n  more\n= 1\n[profile third]\nrole_arn = r\n"
        variants = {
            "clean": clean,
            "byte-order mark": f"\ufeff{clean}",
            "joined files": f"\ufeff[other]\na = b\n\ufeff{clean}",
            "CRLF": clean.replace("\n", "\r\n"),
            "CR": clean.replace("\n", "\r"),
            "no last line break": clean.strip(),
            "blank lines": clean.replace("\n", " \t\n\n \n"),
            "indented keys": clean.replace("\n", "\n    "),
            "one indented key": clean.replace("aws_secret", "\taws_secret"),
            "no spaces": clean.replace(" = ", "="),
            "no-break spaces": clean.replace(" ", "\xa0").replace("\n", "\xa0\n"),
            "colons": clean.replace(" = ", ": "),
            "comment lines": clean.replace("\n", "\n# region = a\n  ; [b]\n"),
            "comments after": clean.replace("\n", " ; why\n", 2).replace("-3", "-3\t# where"),
            "comment in Latin-1": b"# \xe9t\xe9\n" + clean.encode(),
            "text after the header": clean.replace("[default]", "[ default ]text"),
            "capitals": clean.replace("aws_", "AWS_").replace("default", "DEFAULT"),
            "quotes": clean.replace(SECRET, f'"{SECRET}"').replace("eu-west-3", "'eu-west-3'"),
            "repeated keys": clean.replace("]\n", f"]\n{WRONG_KEYS}"),
            "repeated section": clean.replace("region", "[other]\n[default]\nregion"),
            "nested keys": f"{clean}s3 =\n  region = other\n",
            "a long value of another program": f"{clean}note = one\n  and another\n",
            "broken profiles beside it": broken + clean + broken,
            "largest": f"{clean}#".ljust(LARGEST_FILE),
        }
        for name, text in variants.items():
            for file in ("config", "credentials"):
                with self.subTest(name, file=file):
                    host = self.host(self.profiles(**{file: text}) | {"AWS_REGION": ""})
                    self.assertEqual(self.setting(host, "region")[0], "eu-west-3")
                    self.assertEqual(self.signed_by(host), ID)

    def test_the_rest_get_file_line_and_cause_and_no_other_identity(self):
        clean = f"[default]\n{KEYS}"
        for text, line, cause in [
            (clean.encode("utf-16"), 1, "zero byte; save it as UTF-8"),
            (clean.encode("utf-16-le"), 1, "zero byte; save it as UTF-8"),
            (f"{clean}#".ljust(LARGEST_FILE + 1), 1, "over 4 MiB"),
            (f"\r\n{KEYS}", 2, "before any [section]"),
            (f"[default\n{KEYS}", 1, "closing ']'"),
            (f"{clean}{SECRET}\n", 4, "name = value"),
            (f"{clean}  {SECRET}\n", 4, "several lines"),
            (f"{clean}output = json\n  role_arn = {ROLE}\n", 5, "remove the indent"),
            (f"[other]\na = b\n  {clean}", 3, "remove the indent"),
            (f"[other]\na = b\ndefault] ; why\n{KEYS}", 3, "opening '['"),
            (f"[default ; why\n{KEYS}", 1, "closing ']'"),
        ]:
            with self.subTest(cause):
                files = self.profiles("[default]\nregion = eu-west-3\n", text)
                place = f"{files['AWS_SHARED_CREDENTIALS_FILE']}, line {line}: "
                self.assert_does_not_open(files | self.instance(), place, cause)

    def test_a_broken_or_unreadable_file_that_is_not_needed_does_no_harm(self):
        variables = {"AWS_ACCESS_KEY_ID": ID, "AWS_SECRET_ACCESS_KEY": SECRET}
        broken = self.profiles("[default]\nnonsense", b"\xff\xfe[\0")
        self.assertEqual(self.signed_by(self.host(broken | variables)), ID)
        host = self.host({"AWS_CONFIG_FILE": str(self.folder)} | self.container())
        self.assertEqual(self.signed_by(host), self.issued[0].id)
