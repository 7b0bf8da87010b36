"""Keys in a file that another program rewrites while a host runs."""

import itertools
import json
import os
import threading
from pathlib import Path

from issuers import ROLE, STORE, CloudCase, signer, stage, wait_until
from proxy import MIB, Exchange, refuse

EXPIRED = refuse(400, "ExpiredToken")


def profile(keys, header="default"):
    lines = [f"[{header}]", f"aws_access_key_id = {keys.id}"]
    lines += [f"aws_secret_access_key = {keys.secret}", f"aws_session_token = {keys.token}"]
    return "\n".join(lines) + "\n"


def options(keys):
    members = {"access_key_id": keys.id, "secret_access_key": keys.secret}
    return json.dumps(members | {"session_token": keys.token})


class Rotation(CloudCase):
    def setUp(self):
        super().setUp()
        self.old, self.new = self.issue(), self.issue()

    def revoke(self, refusal=EXPIRED):
        self.store.rule = lambda it: (
            refusal if signer(it.entry) == self.old.id else Exchange.reply
        )(it)

    def started(self):
        host = self.host(self.profiles(credentials=profile(self.old)))
        self.assertEqual(self.signed_by(host), self.old.id)
        return host

    def test_a_save_goes_on_with_the_keys_in_each_kind_of_file(self):
        content = stage.Content(streams=(), ranges=(11 * MIB,))
        path = str(self.folder / "keys")
        kinds = [
            (profile, {"AWS_SHARED_CREDENTIALS_FILE": path}, {}),
            (profile, {"AWS_CONFIG_FILE": path}, {}),
            (lambda keys: profile(keys, "Credentials"), {"BOTO_CONFIG": path}, {}),
            (options, {}, {"config_file": path}),
        ]
        for number, (form, variables, given) in enumerate(kinds, 1):

            def rotate_at_a_part(exchange, form=form):
                if "partNumber" in exchange.entry.query:
                    self.file("keys", form(self.new))
                    self.revoke()
                    self.store.rule(exchange)
                else:
                    exchange.reply()

            with self.subTest(variables=variables, options=given):
                self.file("keys", form(self.old))
                self.store.rule = rotate_at_a_part
                host = self.host(variables, **given)
                host.assert_restores(f"{self.root}/job", host.save(number, content), content)
                self.assertEqual(signer(self.store.log[-1]), self.new.id)

    def test_each_way_to_refuse_stale_keys(self):
        STORE.put(f"{self.root.split('/')[-1]}/empty", b"")
        refusals = [(400, "InvalidToken"), (403, "InvalidAccessKeyId"), (403, "AccessDenied")]
        refusals += [(403, "SignatureDoesNotMatch"), (401, "Unauthorized")]
        calls = (["list"], ["stat_object", f"{self.root}/empty"])
        for refusal, call in itertools.product(refusals, calls):
            with self.subTest(refusal, call=call[0]):
                self.store.rule = Exchange.reply
                host = self.started()
                self.file("credentials", profile(self.new))
                self.revoke(refuse(*refusal))
                host(*call)
                self.assertEqual(signer(self.store.log[-1]), self.new.id)

    def test_an_unchanged_file_fails_at_once_and_can_be_mended_later(self):
        host = self.started()
        for refusal, requests in [((403, "AccessDenied"), 1), ((400, "ExpiredToken"), 2)]:
            self.revoke(refuse(*refusal))
            self.store.log.clear()
            self.assert_fails(host, "denied", refusal[1])
            self.assertEqual(len(self.store.log), requests)
        self.file("credentials", profile(self.new))
        self.assertEqual(self.signed_by(host), self.new.id)

    def test_a_file_that_is_being_rewritten_in_place_is_waited_for(self):
        host, path = self.started(), self.folder / "credentials"
        finish = threading.Timer(0.05, path.write_text, [profile(self.new)])

        def refuse_midway(exchange):
            self.revoke()
            path.write_text(f"[default]\naws_access_key_id = {self.new.id}\n")
            EXPIRED(exchange)
            finish.start()

        self.store.rule = refuse_midway
        self.assertEqual(self.signed_by(host), self.new.id)

    def test_a_link_that_is_pointed_elsewhere(self):
        link = self.folder / "link"
        link.symlink_to(self.file("first", profile(self.old)))
        host = self.host({"AWS_SHARED_CREDENTIALS_FILE": os.path.relpath(link)})
        self.assertEqual(self.signed_by(host), self.old.id)
        link.unlink()
        link.symlink_to(self.file("second", profile(self.new)))
        self.revoke()
        self.assertEqual(self.signed_by(host), self.new.id)

    def test_a_file_that_loses_its_keys_never_leads_to_another_source(self):
        host = self.host(self.profiles(credentials=profile(self.old)) | self.container())
        self.signed_by(host)
        self.file("credentials", profile(self.new, "other"))
        self.revoke()
        self.assert_fails(host, "denied", "ExpiredToken")
        self.assertEqual({signer(each) for each in self.store.log}, {self.old.id})
        self.assertIn("keeping the keys last read", Path(self.trace).read_text())

    def test_keys_given_as_options_are_not_displaced_by_the_config_file(self):
        path = self.file("keys", options(self.new))
        host = self.host({}, config_file=path, **json.loads(options(self.old)))
        self.revoke()
        self.assert_fails(host, "denied", "ExpiredToken")

    def test_a_role_is_renewed_with_the_new_keys_of_its_source(self):
        self.life_s = 1
        host = self.host(self.profiles(credentials=profile(self.old)), role_arn=ROLE)
        self.signed_by(host)
        self.file("credentials", profile(self.new))
        wait_until(lambda: self.signed_by(host) and signer(self.issuer.log[-1]) == self.new.id)
