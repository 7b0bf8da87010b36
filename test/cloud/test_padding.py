"""Values with what a paste, an `echo` or an env file leaves around them."""

import json

from issuers import STORE, CloudCase, signer, stage

PADDINGS = [" {} ", "\t{}\t", "{}\r\n", "\xa0{}\xa0", "\ufeff{}\u200b", '"{}"', " '{}' ", "“{}”"]
NAMES = {
    "access_key_id": "AWS_ACCESS_KEY_ID",
    "secret_access_key": "AWS_SECRET_ACCESS_KEY",
    "session_token": "AWS_SESSION_TOKEN",
    "region": "AWS_REGION",
    "endpoint": "AWS_ENDPOINT_URL_S3",
}
PROFILE_KEYS = ["aws_access_key_id", "aws_secret_access_key", "aws_session_token", "region"]


class Padding(CloudCase):
    def test_it_is_removed_wherever_a_value_is_given(self):
        keys = self.issue()
        values = [keys.id, keys.secret, keys.token, "eu-west-3", self.store.url]
        for padding in PADDINGS:
            padded = [padding.format(value) for value in values]
            options = dict(zip(NAMES, padded, strict=True))
            lines = map("{} ={}".format, [*PROFILE_KEYS, "endpoint_url"], padded)
            files = self.profiles("\n".join(["[default]", *lines]))
            unset = {"AWS_REGION": "", "AWS_ENDPOINT_URL_S3": ""}
            for place, variables, given in [
                ("variables", dict(zip(NAMES.values(), padded, strict=True)), {}),
                ("options", {}, options | {"part_size": padding.format("6MiB")}),
                ("config file", {}, {"config_file": self.file("json", json.dumps(options))}),
                ("profile", files, {}),
            ]:
                with self.subTest(place, padding=padding):
                    environment = self.environment({}) | unset | variables
                    host = stage.Host(self.root, given, env=environment)
                    self.addCleanup(host.close, None)
                    # Check the address before anything is sent to it.
                    endpoint = self.setting(host, "endpoint")[0]
                    self.assertEqual(endpoint, f"{self.store.url}/{STORE.bucket}")
                    self.assertEqual(self.setting(host, "region")[0], "eu-west-3")
                    self.assertEqual(self.signed_by(host), keys.id)

    def test_a_process_that_leaves_line_breaks(self):
        keys = self.issue()
        fields = {name: f"{value}\n" for name, value in keys.fields().items()}
        config = f"[default]\ncredential_process = cat {self.file('output', json.dumps(fields))}"
        self.assertEqual(self.signed_by(self.host(self.profiles(config))), keys.id)

    def test_quotes_keep_a_blank_that_is_part_of_a_secret(self):
        options = {"access_key_id": STORE.access_key_id}
        host = self.host({}, secret_access_key=f'"{STORE.secret_access_key} "', **options)
        self.assert_fails(host, "denied", "SignatureDoesNotMatch")
        self.assertEqual(signer(self.store.log[-1]), STORE.access_key_id)
