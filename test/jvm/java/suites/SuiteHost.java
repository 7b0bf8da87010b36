package suites;

import common.Puppet;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.FileSystemBehaviorTestSuite;
import org.apache.flink.core.fs.FileSystemKind;
import org.apache.flink.core.fs.Path;
import org.apache.flink.core.fs.RecoverableWriter;
import org.apache.flink.runtime.fs.hdfs.AbstractHadoopFileSystemITTest;
import org.apache.flink.runtime.fs.hdfs.AbstractHadoopRecoverableWriterExceptionITCase;
import org.apache.flink.runtime.fs.hdfs.AbstractHadoopRecoverableWriterITCase;
import org.apache.flink.runtime.highavailability.AbstractHAJobRunITCase;
import org.apache.flink.runtime.testutils.MiniClusterResourceConfiguration;
import org.apache.flink.test.junit5.MiniClusterExtension;
import org.junit.jupiter.api.Assertions;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;
import org.junit.platform.launcher.listeners.SummaryGeneratingListener;
import org.junit.platform.launcher.listeners.TestExecutionSummary;

/**
 * Runs Flink's own suites from its test jars. Some are JUnit 4 in Flink 1 and JUnit 5 in Flink 2,
 * so the subclasses set themselves up in their constructors.
 */
public final class SuiteHost {
    private static Configuration configuration;
    private static Path folder;

    public static void main(String[] arguments) throws IOException {
        Puppet.serve(new SuiteHost());
    }

    public void configure(String... settings) {
        configuration = Configuration.fromMap(Puppet.pairs(settings));
    }

    /** Gives the numbers of tests that passed and that Flink left out. Throws if any failed. */
    public String run(String suite, String url) {
        folder = new Path(url);
        FileSystem.initialize(configuration, null);
        SummaryGeneratingListener listener = new SummaryGeneratingListener();
        LauncherFactory.create()
                .execute(
                        LauncherDiscoveryRequestBuilder.request()
                                .selectors(
                                        DiscoverySelectors.selectClass("suites.SuiteHost$" + suite))
                                .build(),
                        listener);
        TestExecutionSummary summary = listener.getSummary();
        if (summary.getTotalFailureCount() > 0) {
            StringWriter failures = new StringWriter();
            summary.printFailuresTo(new PrintWriter(failures), 8);
            throw new AssertionError(failures);
        }
        long passed = summary.getTestsSucceededCount();
        return passed + " " + (summary.getTestsFoundCount() - passed);
    }

    private static String localFolder() {
        return configuration.toMap().get("io.tmp.dirs") + "/spill";
    }

    public static final class Writer extends AbstractHadoopRecoverableWriterITCase {
        public Writer() {
            basePath = folder;
            bigDataChunk = createBigDataChunk(BIG_CHUNK_DATA_PATTERN, 6 << 20);
            skipped = false;
        }

        @Override
        protected String getLocalTmpDir() {
            return localFolder();
        }

        @Override
        protected String getIncompleteObjectName(RecoverableWriter.ResumeRecoverable recoverable) {
            return recoverable.toString().replaceFirst(".*, tail ", "");
        }
    }

    public static final class WriterExceptions
            extends AbstractHadoopRecoverableWriterExceptionITCase {
        public WriterExceptions() {
            basePath = folder;
            skipped = false;
        }

        @Override
        protected String getLocalTmpDir() {
            return localFolder();
        }
    }

    public static final class Files extends AbstractHadoopFileSystemITTest {
        public Files() throws IOException {
            basePath = folder;
            fs = folder.getFileSystem();
        }

        /** A folder exists only while it has objects, as with presto. */
        @Override
        protected void checkEmptyDirectory(Path path) throws IOException {
            Assertions.assertFalse(fs.exists(path));
        }
    }

    public static final class Behavior extends FileSystemBehaviorTestSuite {
        @Override
        protected FileSystem getFileSystem() throws IOException {
            return folder.getFileSystem();
        }

        @Override
        protected Path getBasePath() {
            return folder;
        }

        @Override
        protected FileSystemKind getFileSystemKind() {
            return FileSystemKind.OBJECT_STORE;
        }
    }

    public static final class HighAvailability extends AbstractHAJobRunITCase {
        /** It comes after the extension that starts ZooKeeper. */
        @RegisterExtension
        @Order(2)
        static final MiniClusterExtension CLUSTER =
                new MiniClusterExtension(
                        () ->
                                new MiniClusterResourceConfiguration.Builder()
                                        .setConfiguration(
                                                addHaConfiguration(
                                                        configuration.clone(), folder.toString()))
                                        .build());
    }
}
