package ckpt.flink;

import java.io.IOException;
import java.net.URI;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.FileSystemFactory;

/** Serves s3://. Flink finds it as a service. */
public class S3FileSystemFactory implements FileSystemFactory {
    private Configuration configuration = new Configuration();

    @Override
    public String getScheme() {
        return "s3";
    }

    /** From Flink 2.3, the highest priority serves a scheme. Hadoop's and presto's are 0. */
    public int getPriority() {
        return 1;
    }

    /**
     * Most settings are validated in create(), so that bad ones do not stop a cluster that uses no
     * S3.
     */
    @Override
    public final void configure(Configuration newConfiguration) {
        Settings.refuseLimits(newConfiguration, getScheme());
        MetricsBridge.enable(newConfiguration);
        Metrics.register();
        configuration = newConfiguration;
        Schemes.report(this);
    }

    @Override
    public final FileSystem create(URI uri) throws IOException {
        String bucket = uri.getAuthority();
        if (bucket == null) {
            throw new IOException(uri + " names no bucket");
        }
        Settings settings = new Settings(configuration, getScheme(), bucket);
        String root = getScheme() + "://" + bucket;
        return settings.copiesInBulk && flinkCopiesInBulk()
                ? BulkCopyingFileSystem.create(root, settings)
                : new S3FileSystem(root, settings);
    }

    private static boolean flinkCopiesInBulk() {
        try {
            Class.forName("org.apache.flink.core.fs.PathsCopyingFileSystem");
            return true;
        } catch (ClassNotFoundException beforeFlink2) {
            return false;
        }
    }
}
