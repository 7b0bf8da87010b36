package ckpt.flink;

import ckpt.binding.Download;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.ICloseableRegistry;
import org.apache.flink.core.fs.Path;
import org.apache.flink.core.fs.PathsCopyingFileSystem;

/** Adds RocksDB's bulk restore, in which no byte passes through Java. It cannot load on Flink 1. */
final class BulkCopyingFileSystem extends S3FileSystem implements PathsCopyingFileSystem {
    private BulkCopyingFileSystem(String root, Settings settings) throws IOException {
        super(root, settings);
    }

    /**
     * The factory calls this, not the constructor, or the JVM's verifier would load this class on
     * Flink 1 too.
     */
    static FileSystem create(String root, Settings settings) throws IOException {
        return new BulkCopyingFileSystem(root, settings);
    }

    @Override
    public boolean canCopyPaths(Path source, Path destination) {
        String scheme = destination.toUri().getScheme();
        return getUri().getScheme().equals(source.toUri().getScheme())
                && (scheme == null || scheme.equals("file"));
    }

    @Override
    public void copyFiles(List<CopyRequest> requests, ICloseableRegistry registry)
            throws IOException {
        List<String> urls = new ArrayList<>();
        List<String> files = new ArrayList<>();
        for (CopyRequest request : requests) {
            if (!canCopyPaths(request.getSource(), request.getDestination())) {
                throw new IOException("only downloads are copied in bulk: " + request);
            }
            File file = new File(request.getDestination().toUri().getPath()).getAbsoluteFile();
            Files.createDirectories(file.toPath().getParent());
            urls.add(url(request.getSource()));
            files.add(file.getPath());
        }
        try (Download download = store.newDownload()) {
            registry.registerCloseable(download);
            try {
                download.run(
                        urls, requests.stream().mapToLong(CopyRequest::getSize).toArray(), files);
            } finally {
                registry.unregisterCloseable(download);
            }
        }
    }
}
