"""Corrections that the plugin takes from a refusal (region and clock), and redirects."""

import calendar
import itertools
import time
from email.utils import formatdate

from proxy import Reply, error_reply
from route_case import RouteCase, region_of

AWS = {"AWS_ENDPOINT_URL": None}


class RegionTest(RouteCase):
    def test_wrong_region_is_learnt_once(self):
        gateway = self.gateway()
        host = self.host(endpoint=gateway.url, region="eu-west-1")
        for _ in range(3):
            host("remove_object", self.url)
        self.assertEqual(list(map(region_of, gateway.log)), ["eu-west-1", *["us-east-1"] * 3])
        self.assertEqual(self.settings(host=host)["region"], ("us-east-1", "the store's reply"))

    def test_wrong_region_is_learnt_though_a_head_has_no_body(self):
        self.assert_reaches(self.host(region="eu-west-1"))

    def test_redirect_to_a_region_is_signed_again_with_bucket_and_tls_kept(self):
        dual_stack = {"AWS_USE_DUALSTACK_ENDPOINT": "true"}
        fips = {"AWS_USE_FIPS_ENDPOINT": "true"}
        for status, header, variables, service in (
            (301, ("x-amz-bucket-region", "us-west-2"), {}, "s3"),
            (307, ("Location", "https://data.s3-us-west-2.amazonaws.com/key"), {}, "s3"),
            (307, ("Location", "http://other.s3.us-west-2.amazonaws.com/else"), {}, "s3"),
            (307, None, dual_stack, "s3.dualstack"),
            (307, None, fips, "s3-fips"),
        ):
            old, new = (f"data.{service}.{r}.amazonaws.com" for r in ("us-east-1", "us-west-2"))
            replies = {
                old: Reply(status, [header or ("Location", f"https://{new}/key")]),
                new: Reply(204),
            }
            with self.subTest(header or service):
                gateway = self.gateway(
                    lambda each, replies=replies: each.answer(replies[each.headers["host"]]),
                    (f"DNS:{old}", f"DNS:{new}"),
                )
                host = self.host_behind(gateway, AWS | variables)
                for _ in range(2):
                    host("remove_object", "s3://data/key")
                sent = [(each.header("host"), each.target, region_of(each)) for each in gateway.log]
                expected = [(old, "/key", "us-east-1"), *[(new, "/key", "us-west-2")] * 2]
                self.assertEqual(sent, expected)
                tunnels = {each.target for each in gateway.tunnels}
                self.assertEqual(tunnels, {f"{old}:443", f"{new}:443"})
                self.assert_signed(gateway.log[-1])

    def test_hops_are_bounded(self):
        regions = (f"eu-west-{number}" for number in itertools.count())
        gateway = self.gateway(
            lambda each: each.answer(Reply(301, [("x-amz-bucket-region", next(regions))]))
        )
        self.host(endpoint=gateway.url).fails("rejected", "remove_object", self.url)
        self.assertEqual(len(gateway.log), 5)

    def test_redirect_to_another_host_is_not_followed(self):
        gateway, other = self.gateway(), self.gateway()
        host = self.host(endpoint=gateway.url)
        for status in (301, 302, 303, 307, 308):
            reply = Reply(status, [("Location", f"{other.url}/ckpt/{self.key}")])
            gateway.rule = lambda each, reply=reply: each.answer(reply)
            for verb in ("stat_object", "remove_object"):
                self.assertIn(f"HTTP {status}", host.fails("rejected", verb, self.url))
        self.assertEqual(other.log, [])


class ClockTest(RouteCase):
    def test_skew_is_learnt_once(self):
        for skew_s in (3600, -3600):

            def rule(exchange, skew_s=skew_s):
                moment = time.strptime(exchange.headers["x-amz-date"], "%Y%m%dT%H%M%SZ")
                is_timely = abs(calendar.timegm(moment) - time.time() - skew_s) < 900
                reply = Reply(204) if is_timely else error_reply(403, "RequestTimeTooSkewed")
                reply.headers.append(("Date", formatdate(time.time() + skew_s, usegmt=True)))
                exchange.answer(reply)

            gateway = self.gateway(rule)
            host = self.host(endpoint=gateway.url)
            for _ in range(3):
                host("remove_object", self.url)
            self.assertEqual(len(gateway.log), 4)
            self.assert_signed(gateway.log[-1])
            learnt = self.settings(host=host)["clock_skew"][0]
            self.assertAlmostEqual(int(learnt.removesuffix("s")), skew_s, delta=60)
        self.assertEqual(self.log.read_text().count("clock differs"), 2)
