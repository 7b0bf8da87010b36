"""Flink's own suites for file systems and recoverable writers, from its test jars."""

import flink
import jvm
import servers
from cli_case import BUILD
from jvm_case import JvmCase
from sink_case import settings_for


class OnEitherVersion:
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        path = flink.libraries(cls.version)
        path += sorted((servers.TOOLS / f"flink-suites-{cls.version}").glob("*.jar"))
        path += [jvm.compiled(BUILD, "suites", path), jvm.jar(BUILD, "flink")]
        flags = [*jvm.QUICK_START, f"-Djava.io.tmpdir={cls.folder}"]
        cls.host = jvm.Jvm(path, ["suites.SuiteHost"], flink.environment(), flags=flags)
        cls.addClassCleanup(cls.host.kill)
        installation = flink.Installation(BUILD, cls.folder, cls.version, path[-1])
        settings = installation.settings() | settings_for(cls.proxy)
        settings["ckpt.spill_dir"] = cls.folder / "spill"
        (cls.folder / "spill").mkdir()
        cls.host.call("configure", *jvm.assignments(settings))

    def assert_passes(self, suite, passed, left_out=0):
        (self.folder / "spill").mkdir(exist_ok=True)  # The writers' suites delete it.
        self.assertEqual(self.host.call("run", suite, self.s3_root), f"{passed} {left_out}")

    def test_recoverable_writer(self):
        self.assert_passes("Writer", 13)

    def test_recoverable_writer_exceptions(self):
        self.assert_passes("WriterExceptions", 3)

    def test_file_system(self):
        self.assert_passes("Files", 2)

    def test_file_system_behavior(self):
        # Flink skips two tests of mkdirs on every object store.
        self.assert_passes("Behavior", 18 if self.version == flink.OLD else 17, left_out=2)

    def test_high_availability(self):
        self.assert_passes("HighAvailability", 1)
        self.assertTrue(any(each.method == "PUT" for each in self.proxy.log))


class OldFlinkTest(OnEitherVersion, JvmCase):
    version = flink.OLD


class NewFlinkTest(OnEitherVersion, JvmCase):
    version = flink.NEW
