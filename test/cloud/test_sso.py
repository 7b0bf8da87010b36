"""Profiles that sign in through IAM Identity Center."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from identity_center import (
    START_URL,
    WITH_SESSION,
    WITHOUT_SESSION,
    SsoCase,
    from_now,
    json_reply,
    token_file,
)
from issuers import ROLE, signer, stage, wait_until
from proxy import Reply, refuse
from route_case import RouteCase

ADVICE = "run: aws sso login --profile work"


class Profiles(SsoCase):
    def test_both_forms_save_and_restore(self):
        for number, (config, login) in enumerate(
            [(WITH_SESSION, "firm"), (WITHOUT_SESSION, START_URL)], 1
        ):
            self.sign_in(login=login)
            host = self.host(self.work(config))
            self.assertEqual(self.setting(host)[0], "sso")
            pointer = host.save(number, stage.LAST_GOOD)
            host.assert_restores(f"{self.root}/job", pointer, stage.LAST_GOOD)
            self.assertEqual(signer(self.store.log[-1]), self.issued[-1].id)
        self.assertEqual((len(self.portal.log), self.oidc.log), (2, []))
        self.assert_kept_secret()

    def test_the_time_as_older_clis_wrote_it(self):
        self.sign_in(login=START_URL, expiresAt=from_now(600).replace("Z", "UTC"))
        self.assertEqual(self.signed_by(self.host(self.work(WITHOUT_SESSION))), self.issued[0].id)

    def test_it_can_be_the_source_of_a_role(self):
        self.sign_in()
        config = f"{WITH_SESSION}[default]\nrole_arn = {ROLE}\nsource_profile = work\n"
        self.assertEqual(self.signed_by(self.host(self.profiles(config))), self.issued[1].id)
        self.assertEqual(signer(self.issuer.log[0]), self.issued[0].id)

    def test_a_profile_that_cannot_work_says_why(self):
        for config, cause in [
            (WITH_SESSION.replace("sso_role_name", "role"), "has no sso_role_name"),
            (WITHOUT_SESSION.replace("sso_region", "region"), "has no sso_region"),
            (WITH_SESSION.replace("session firm", "session other"), "the sso-session firm, named"),
            (WITH_SESSION.replace("= firm", "= firm\nsso_region = r"), "differ in sso_region"),
            (WITH_SESSION.replace("eu-west-2", "a.invalid/"), "sso_region must be a region"),
        ]:
            with self.subTest(cause):
                self.assert_does_not_open(self.work(config), f"{self.folder}/config", cause)

    def test_refusals_name_their_remedy(self):
        self.sign_in()
        other_role = self.work(WITH_SESSION.replace("Writer", "Admin"))
        self.assert_fails(self.host(other_role), "denied", "HTTP 403", "assigned to you")
        self.access_tokens.clear()
        self.assert_fails(self.host(self.work()), "denied", "HTTP 401", ADVICE)
        self.portal.rule = refuse(403, "AccessDenied")
        self.assert_fails(self.host(self.work()), "denied", self.portal.url, "AWS_ENDPOINT_URL_SSO")

    def test_a_running_host_takes_up_a_new_sign_in(self):
        host = self.host(self.work() | self.container())
        self.assert_fails(host, "denied", token_file("firm"), "No such file", ADVICE)
        self.sign_in()

        def works():
            try:
                return self.signed_by(host)
            except stage.CallFailed:
                return False

        wait_until(works)
        self.assertEqual(self.issuer.log, [])

    def test_a_damaged_token_file(self):
        for text in ("", "hidden", '{"accessToken": "hidden"}', '{"expiresAt": 4e9}'):
            self.file(token_file("firm"), text)
            self.assert_fails(self.host(self.work()), "denied", token_file("firm"), ADVICE)
        self.assertEqual(self.portal.log, [])


class Refresh(SsoCase):
    def test_a_token_is_refreshed_in_its_last_minutes_or_after_and_written_back(self):
        for life_s in (14 * 60, -3600):
            path = self.sign_in(life_s, later={"member": [1, True, None, "é"]})
            path.chmod(0o644)
            before, inode = json.loads(path.read_text()), path.stat().st_ino
            self.assertEqual(self.signed_by(self.host(self.work())), self.issued[-1].id)
            after = json.loads(path.read_text())
            new = {
                "accessToken": self.portal.log[-1].header("x-amz-sso_bearer_token"),
                "refreshToken": self.refresh_token,
                "expiresAt": after["expiresAt"],
            }
            self.assertEqual(after, before | new)
            self.assertNotEqual(after["accessToken"], before["accessToken"])
            self.assertTrue(from_now(3000) < after["expiresAt"] <= from_now(3600))
            self.assertEqual(path.stat().st_mode & 0o777, 0o600)
            self.assertNotEqual(path.stat().st_ino, inode)
            self.assertEqual(list(path.parent.iterdir()), [path])
        self.assert_kept_secret()

    def test_the_refresh_token_stays_if_no_new_one_comes_and_so_does_a_link(self):
        link = self.sign_in(0)
        link.symlink_to(link.rename(self.folder / "elsewhere"))
        self.access_tokens.add("next")
        reply = json_reply(200, {"accessToken": "next", "expiresIn": 3600})
        self.oidc.rule = lambda exchange: exchange.answer(reply)
        self.signed_by(self.host(self.work()))
        token = json.loads((self.folder / "elsewhere").read_text())
        self.assertEqual(token["accessToken"], "next")
        self.assertEqual(token["refreshToken"], self.refresh_token)

    def test_an_expired_token_that_cannot_be_refreshed(self):
        for config, members in [
            (WITH_SESSION, {"refreshToken": None}),
            (WITH_SESSION, {"registrationExpiresAt": from_now(-1)}),
            (WITHOUT_SESSION, {"login": START_URL}),
        ]:
            self.sign_in(-1, **members)
            self.assert_fails(self.host(self.work(config)), "denied", "has expired", ADVICE)
        self.assertEqual(self.oidc.log + self.portal.log, [])

    def test_a_refused_refresh_matters_only_once_the_token_has_expired(self):
        self.sign_in(600, refreshToken="revoked")
        self.assertEqual(self.signed_by(self.host(self.work())), self.issued[0].id)
        path = self.sign_in(-1, refreshToken="revoked")
        before = path.read_bytes()
        self.assert_fails(self.host(self.work()), "denied", "invalid_grant", ADVICE)
        self.oidc.rule = lambda exchange: exchange.answer(json_reply(200, {"accessToken": "a"}))
        self.assert_fails(self.host(self.work()), "denied", "expiresIn")
        self.assertEqual(path.read_bytes(), before)

    def test_hosts_that_start_together_refresh_once(self):
        self.sign_in(-1)
        variables = self.work()
        hosts = [self.host(variables) for _ in range(4)]
        with ThreadPoolExecutor(len(hosts)) as pool:
            list(pool.map(self.signed_by, hosts))
        self.assertEqual(len(self.oidc.log), 1)

    def test_the_cli_refreshes_just_before_us(self):
        def overtaken(exchange):
            self.sign_in()
            self.as_oidc(exchange)

        self.sign_in(-1)
        self.oidc.rule = overtaken
        self.assertEqual(self.signed_by(self.host(self.work())), self.issued[0].id)

    def test_a_token_that_cannot_be_written_back_serves_later_renewals(self):
        # No draft fits beside a name this long, and unlike a mode, that stops root too.
        link = self.sign_in(-1)
        link.symlink_to(link.rename(self.folder / ("n" * os.pathconf(link, "PC_NAME_MAX"))))
        self.life_s = 1
        host = self.host(self.work())
        first = self.signed_by(host)
        wait_until(lambda: self.signed_by(host) != first)
        self.assertEqual(len(self.oidc.log), 1)
        self.assertIn("kept only in memory", Path(self.trace).read_text())
        self.assert_kept_secret()


class Hosts(RouteCase):
    def test_the_hosts_of_aws(self):
        session = self.folder / token_file("firm")
        session.parent.mkdir(parents=True)
        grant = dict.fromkeys(["accessToken", "refreshToken", "clientId", "clientSecret"], "x")
        times = {"expiresAt": from_now(600), "registrationExpiresAt": from_now(600)}
        session.write_text(json.dumps(grant | times))
        for region, variables, pattern in [
            ("eu-west-2", {}, "{}.eu-west-2.amazonaws.com"),
            ("cn-north-1", {}, "{}.cn-north-1.amazonaws.com.cn"),
            ("us-east-2", {"AWS_USE_FIPS_ENDPOINT": "true"}, "{}-fips.us-east-2.amazonaws.com"),
            ("eu-west-2", {"AWS_USE_DUALSTACK_ENDPOINT": "true"}, "{}.eu-west-2.api.aws"),
        ]:
            names = [pattern.format(service) for service in ("oidc", "portal.sso")]
            gateway = self.gateway(
                lambda exchange: exchange.answer(Reply(401)), [f"DNS:{name}" for name in names]
            )
            config = WITH_SESSION.replace("eu-west-2", region)
            variables = variables | self.config(config) | {"AWS_PROFILE": "work"}
            variables |= dict.fromkeys(["AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID"])
            variables |= {"AWS_SECRET_ACCESS_KEY": None, "HOME": str(self.folder)}
            self.assertIn(ADVICE, self.host_behind(gateway, variables).fails("denied", "list"))
            self.assertEqual([each.header("host") for each in gateway.log], names)
