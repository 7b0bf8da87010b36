package ckpt.flink;

import ckpt.binding.Entry;
import org.apache.flink.core.fs.FileStatus;
import org.apache.flink.core.fs.Path;

/** Flink's FileStatus for an object or a folder. */
final class Status implements FileStatus {
    /** What flink-s3-fs-presto reports. Sources cut files into splits by it. */
    private static final long BLOCK_BYTES = 32 << 20;

    private final Path path;
    private final Entry entry;

    Status(Path path, Entry entry) {
        this.path = path;
        this.entry = entry;
    }

    @Override
    public Path getPath() {
        return path;
    }

    @Override
    public boolean isDir() {
        return entry.isFolder;
    }

    @Override
    public long getLen() {
        return entry.length;
    }

    @Override
    public long getModificationTime() {
        return entry.timeMs;
    }

    @Override
    public long getAccessTime() {
        return 0;
    }

    @Override
    public long getBlockSize() {
        return BLOCK_BYTES;
    }

    @Override
    public short getReplication() {
        return 1;
    }
}
