"""Which host and path a request goes to."""

from directory_bucket import DirectoryBucket
from proxy import Reply
from route_case import RouteCase
from s3_front import WRITER, AccessPoint, Bucket, Front

AWS = {"AWS_ENDPOINT_URL": None}
FIPS, DUAL_STACK = {"AWS_USE_FIPS_ENDPOINT": "true"}, {"AWS_USE_DUALSTACK_ENDPOINT": "TRUE"}
ZONAL, DOOR = "data--usw2-az1--x-s3", "123456789012:accesspoint/door"
IRISH = f"arn:aws:s3:eu-west-1:{DOOR}"
# A bucket, the region that is set, more variables, and the rest of the host after the bucket's own
# label. long_fronts.py checks these against botocore's endpoint rules.
SPECIAL_HOSTS = (
    (ZONAL, "us-west-2", {}, "s3express-usw2-az1.us-west-2.amazonaws.com"),
    (ZONAL, "us-west-2", FIPS, "s3express-fips-usw2-az1.us-west-2.amazonaws.com"),
    (ZONAL, "us-west-2", DUAL_STACK, "s3express-usw2-az1.dualstack.us-west-2.amazonaws.com"),
    (
        ZONAL,
        "us-west-2",
        FIPS | DUAL_STACK,
        "s3express-fips-usw2-az1.dualstack.us-west-2.amazonaws.com",
    ),
    (f"my--{ZONAL}", "us-west-2", {}, "s3express-usw2-az1.us-west-2.amazonaws.com"),
    ("data--usw2-az1--xa-s3", "us-west-2", {}, "s3express-usw2-az1.us-west-2.amazonaws.com"),
    ("a--usw2-lax1-az1--x-s3", "us-west-2", {}, "s3express-usw2-lax1-az1.us-west-2.amazonaws.com"),
    ("data--cnn1-az1--x-s3", "cn-north-1", {}, "s3express-cnn1-az1.cn-north-1.amazonaws.com.cn"),
    (IRISH, "us-west-2", {}, "s3-accesspoint.eu-west-1.amazonaws.com"),
    (IRISH, "us-west-2", FIPS, "s3-accesspoint-fips.eu-west-1.amazonaws.com"),
    (IRISH, "us-west-2", DUAL_STACK, "s3-accesspoint.dualstack.eu-west-1.amazonaws.com"),
    (
        IRISH,
        "eu-west-1",
        FIPS | DUAL_STACK,
        "s3-accesspoint-fips.dualstack.eu-west-1.amazonaws.com",
    ),
    (
        f"arn:aws-cn:s3:cn-north-1:{DOOR}",
        "cn-northwest-1",
        {},
        "s3-accesspoint.cn-north-1.amazonaws.com.cn",
    ),
    (
        f"arn:aws-us-gov:s3:us-gov-east-1:{DOOR}",
        "us-gov-west-1",
        FIPS,
        "s3-accesspoint-fips.us-gov-east-1.amazonaws.com",
    ),
    (
        f"arn:aws-iso:s3:us-iso-east-1:{DOOR}",
        "us-iso-east-1",
        {},
        "s3-accesspoint.us-iso-east-1.c2s.ic.gov",
    ),
)


def bucket_named(name, region):
    if not name.startswith("arn:"):
        return DirectoryBucket(name, region)
    _, partition, _, region, *_ = name.split(":")
    return AccessPoint("door", region, partition)


class NamesTest(RouteCase):
    """These tests only ask the plugin for the address, and send no request."""

    def address(self, variables=None, bucket="data", **options):
        return self.settings(AWS | (variables or {}), f"s3://{bucket}/k", **options)["endpoint"][0]

    def test_each_partition_has_its_domain(self):
        for region, domain in {
            "us-east-1": "amazonaws.com",
            "us-gov-west-1": "amazonaws.com",
            "cn-north-1": "amazonaws.com.cn",
            "eusc-de-east-1": "amazonaws.eu",
            "us-iso-east-1": "c2s.ic.gov",
            "us-isob-east-1": "sc2s.sgov.gov",
            "us-isof-south-1": "csp.hci.ic.gov",
            "eu-isoe-west-1": "cloud.adc-e.uk",
        }.items():
            self.assertEqual(self.address(region=region), f"https://data.s3.{region}.{domain}")

    def test_fips_and_dual_stack(self):
        profile = self.config("[default]\nuse_fips_endpoint=true\nuse_dualstack_endpoint=true\n")
        for variables, service in (
            (FIPS, "s3-fips"),
            (DUAL_STACK, "s3.dualstack"),
            (FIPS | DUAL_STACK, "s3-fips.dualstack"),
            (profile, "s3-fips.dualstack"),
            (profile | {"AWS_USE_FIPS_ENDPOINT": "false"}, "s3.dualstack"),
        ):
            expected = f"https://data.{service}.us-east-1.amazonaws.com"
            self.assertEqual(self.address(variables), expected)

    def test_bucket_that_cannot_be_a_host_name_goes_in_the_path(self):
        for addressing in ("auto", "virtual"):
            for bucket in ("a.b.c", "Data", "my_data", "-data", "data-", "d" * 64):
                expected = f"https://s3.us-east-1.amazonaws.com/{bucket}"
                self.assertEqual(self.address(bucket=bucket, addressing=addressing), expected)

    def test_addressing(self):
        virtual = self.config("[default]\ns3 =\n  addressing_style = virtual\n")
        for variables, options, expected in (
            ({}, {"addressing": "path"}, "https://s3.us-east-1.amazonaws.com/data"),
            ({}, {"endpoint": "store.test:9000"}, "https://store.test:9000/data"),
            (virtual, {"endpoint": "store.test/s3/"}, "https://data.store.test/s3"),
            (virtual, {"endpoint": "store.test", "bucket": "a.b"}, "https://a.b.store.test"),
            (virtual, {"endpoint": "store.test", "bucket": "a..b"}, "https://store.test/a..b"),
            (virtual, {"endpoint": "store.test", "addressing": "path"}, "https://store.test/data"),
            (virtual, {"endpoint": "http://127.0.0.1:9000"}, "http://127.0.0.1:9000/data"),
            (virtual, {"endpoint": "http://[::1]:9000"}, "http://[::1]:9000/data"),
        ):
            self.assertEqual(self.address(variables, **options), expected)

    def test_endpoint_of_aws_gives_its_region(self):
        for endpoint in ("s3.eu-west-1.amazonaws.com", "https://s3-eu-west-1.amazonaws.com:443/"):
            found = self.settings(url="s3://data", endpoint=endpoint)
            self.assertEqual(found["endpoint"][0], "https://data.s3.eu-west-1.amazonaws.com")
            self.assertEqual(found["region"], ("eu-west-1", "option endpoint"))

    def test_other_endpoints_of_aws_are_kept(self):
        for name in ("s3-fips.us-east-2", "s3.dualstack.eu-west-1", "s3-accelerate"):
            host = f"{name}.amazonaws.com"
            self.assertEqual(self.address(endpoint=f"https://{host}"), f"https://data.{host}")
        endpoint = "https://s3-external-1.amazonaws.com"
        self.assertEqual(self.address(endpoint=endpoint), f"{endpoint}/data")

    def test_zone_gives_the_region_if_none_is_set(self):
        for zone, region in {
            "use1-az4": "us-east-1",
            "usw2-lax1-az1": "us-west-2",
            "apne1-az1": "ap-northeast-1",
            "aps1-az3": "ap-south-1",
            "eun1-az2": "eu-north-1",
        }.items():
            bucket = f"data--{zone}--x-s3"
            expected = f"https://{bucket}.s3express-{zone}.{region}.amazonaws.com"
            self.assertEqual(self.address({"AWS_REGION": None}, bucket), expected)

    def test_order_of_endpoints(self):
        plain = "[default]\nendpoint_url = http://profile.test\n"
        services = "services = own\n[services own]\ns3 =\n  endpoint_url = http://services.test\n"
        variables = {}
        for name, addition in (
            ("profile", self.config(plain)),
            ("services", self.config(plain + services)),
            ("any", {"AWS_ENDPOINT_URL": "http://any.test"}),
            ("s3", {"AWS_ENDPOINT_URL_S3": "http://s3.test"}),
        ):
            variables |= addition
            self.assertEqual(self.address(variables), f"http://{name}.test/data")
        self.assertEqual(self.address(variables, endpoint="own.test"), "https://own.test/data")
        variables["AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"] = "true"
        self.assertEqual(self.address(variables), "https://data.s3.us-east-1.amazonaws.com")
        self.assertEqual(self.address(variables, endpoint="own.test"), "https://own.test/data")

    def test_order_of_regions(self):
        variables = {"AWS_REGION": None}
        for region, addition in (
            ("us-east-1", {}),
            ("eu-west-1", self.config("[default]\nregion = eu-west-1\n")),
            ("eu-west-2", {"AWS_DEFAULT_REGION": "eu-west-2"}),
            ("eu-west-3", {"AWS_REGION": "eu-west-3"}),
        ):
            variables |= addition
            self.assertEqual(self.settings(variables)["region"][0], region)
        self.assertEqual(self.settings(variables, region="r2")["region"], ("r2", "option region"))

    def test_malformed_endpoint_is_refused_and_its_secret_is_not_shown(self):
        for endpoint in (
            "http://http://store.test",
            "ftp://store.test",
            "http://",
            "store.test:65536",
            "store.test/a b",
            "store.test/a%0Ab",
            "store.test/#part",
            "http://[fe80::1%25eth0]",
            "store.test/?key=hunter2",
            "user:hunter2@store.test",
            "user:12/hunter2@store.test",
        ):
            with self.subTest(endpoint):
                message = self.refusal(endpoint=endpoint)
                self.assertIn("option endpoint", message)
                self.assertNotIn("hunter2", message)


class WireTest(RouteCase):
    def test_host_header_and_signature_agree_for_each_form(self):
        for endpoint, host_header in {
            "store.test:9000": "store.test:9000",
            "http://store.test:9000/": "store.test:9000",
            "http://store.test:80": "store.test",
            "https://store.test:443": "store.test",
            "http://store.test:443": "store.test:443",
            "https://store.test:80": "store.test:80",
            "http://127.0.0.1:9000": "127.0.0.1:9000",
            "http://[::1]:9000": "[::1]:9000",
        }.items():
            with self.subTest(endpoint):
                gateway = self.gateway(names=("DNS:store.test",))
                self.assert_reaches(self.host_behind(gateway, endpoint=endpoint))
                (request,) = gateway.log
                self.assertEqual(request.header("host"), host_header)
                self.assertEqual(request.target, f"/{self.bucket.bucket}/{self.key}")
                self.assertEqual(bool(gateway.tunnels), not endpoint.startswith("http:"))

    def test_path_of_an_endpoint_is_signed_as_the_store_reads_it(self):
        gateway = self.gateway()
        for written, meant in {"s3": "s3", "a+b:c": "a+b:c", "é": "é", "a%20%7eb": "a ~b"}.items():
            with self.subTest(written):
                # The store takes the endpoint's path for a bucket and the start of a key.
                self.bucket.put(f"{self.prefix}/{meant}/data/object", b"abc")
                host = self.host(endpoint=f"{gateway.url}/ckpt/{self.prefix}/{written}/")
                self.assertEqual(host("stat_object", "s3://data/object"), "3")
                self.assertEqual(gateway.log[-1].header("host"), gateway.address)

    def test_buckets_with_and_without_dots_match_the_certificate_of_aws(self):
        name = "s3.us-east-1.amazonaws.com"
        gateway = self.gateway(
            lambda each: each.answer(Reply(204)), (f"DNS:{name}", f"DNS:*.{name}")
        )
        host = self.host_behind(gateway, AWS)
        for bucket in ("data", "a.b.c"):
            host("remove_object", f"s3://{bucket}/key")
            self.assert_signed(gateway.log[-1])
        sent = [each.header("host") + each.target for each in gateway.log]
        self.assertEqual(sent, [f"data.{name}/key", f"{name}/a.b.c/key"])

    def assert_reaches_at(self, bucket, name, variables, **options):
        """The Front checks the signature, with its service and region."""
        bucket.store.put("key", b"seven b")
        front = self.enterContext(Front(bucket, names=("IP:127.0.0.1", f"DNS:{name}")))
        host = self.host_behind(front, AWS | WRITER.environment | variables, **options)
        self.assertEqual(host("stat_object", f"{bucket.url}/key"), "7")
        self.assertEqual({each.target for each in front.tunnels}, {f"{name}:443"})
        self.assertEqual((front.log[-1].header("host"), front.log[-1].target), (name, "/key"))
        self.assertEqual(front.refusals, [])

    def test_hosts_of_directory_buckets_and_access_points(self):
        for name, region, variables, domain in SPECIAL_HOSTS:
            with self.subTest(name, domain=domain):
                bucket = bucket_named(name, region)
                self.assert_reaches_at(bucket, f"{bucket.label}.{domain}", variables, region=region)

    def test_directory_bucket_is_never_in_the_path_of_a_named_host(self):
        bucket, domain = DirectoryBucket(ZONAL, "us-west-2"), SPECIAL_HOSTS[0][-1]
        name = f"{ZONAL}.{domain}"
        self.assert_reaches_at(bucket, name, {}, region="us-west-2", addressing="path")
        self.assert_reaches_at(bucket, name, {}, region="us-west-2", endpoint=domain)

    def test_fips_host_as_the_endpoint_has_the_bucket_in_the_host(self):
        bucket = Bucket("data", "us-east-2")
        for service in ("s3-fips", "s3-fips.dualstack"):
            domain = f"{service}.us-east-2.amazonaws.com"
            self.assert_reaches_at(bucket, f"data.{domain}", {"AWS_REGION": None}, endpoint=domain)
