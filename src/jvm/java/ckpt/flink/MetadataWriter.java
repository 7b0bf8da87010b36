package ckpt.flink;

import ckpt.binding.Output;
import java.io.IOException;
import org.apache.flink.core.fs.Path;
import org.apache.flink.core.fs.RecoverableFsDataOutputStream;
import org.apache.flink.core.fs.RecoverableWriter;
import org.apache.flink.core.io.SimpleVersionedSerializer;

/**
 * Writes `_metadata`, and refuses all other files. Only this interface tells a commit from an
 * abort: Flink ends a plain stream with close() in both cases, which would publish a truncated
 * file.
 */
final class MetadataWriter implements RecoverableWriter {
    private final S3FileSystem fileSystem;

    MetadataWriter(S3FileSystem fileSystem) {
        this.fileSystem = fileSystem;
    }

    private static UnsupportedOperationException refusal() {
        return new UnsupportedOperationException(
                "ckpt serves s3:// and s3p:// for checkpoints, and cannot back a FileSink."
                        + " Give the sink an s3a:// path, and install flink-s3-fs-hadoop for it.");
    }

    @Override
    public RecoverableFsDataOutputStream open(Path path) throws IOException {
        if (!path.getName().equals(Attempts.METADATA)) {
            throw refusal();
        }
        String folder = fileSystem.url(path.getParent());
        fileSystem.attempts.metadataOpened(folder);
        return new Stream(
                folder,
                fileSystem.brief.create(fileSystem.url(path), Output.Mode.METADATA));
    }

    /** A sink asks for its serializers first, and so fails before it takes a record. */
    @Override
    public SimpleVersionedSerializer<CommitRecoverable> getCommitRecoverableSerializer() {
        throw refusal();
    }

    @Override
    public SimpleVersionedSerializer<ResumeRecoverable> getResumeRecoverableSerializer() {
        throw refusal();
    }

    @Override
    public RecoverableFsDataOutputStream recover(ResumeRecoverable resumable) {
        throw refusal();
    }

    @Override
    public RecoverableFsDataOutputStream.Committer recoverForCommit(CommitRecoverable resumable) {
        throw refusal();
    }

    @Override
    public boolean cleanupRecoverableState(ResumeRecoverable resumable) {
        throw refusal();
    }

    @Override
    public boolean requiresCleanupOfRecoverableState() {
        return false;
    }

    @Override
    public boolean supportsResume() {
        return false;
    }

    private final class Stream extends RecoverableFsDataOutputStream
            implements RecoverableFsDataOutputStream.Committer {
        private final String folder;
        private final Output output;
        private volatile boolean isSealed;

        Stream(String folder, Output output) {
            this.folder = folder;
            this.output = output;
        }

        @Override
        public void write(int value) throws IOException {
            write(new byte[] {(byte) value}, 0, 1);
        }

        @Override
        public void write(byte[] data, int offset, int length) throws IOException {
            if (isSealed) {
                throw new IOException("the stream is closed");
            }
            output.write(data, offset, length);
        }

        @Override
        public long getPos() {
            return output.position();
        }

        /** flush() and sync() do nothing: `_metadata` must not be visible before commit(). */
        @Override
        public void flush() {}

        @Override
        public void sync() {}

        @Override
        public Committer closeForCommit() {
            isSealed = true;
            return this;
        }

        @Override
        public void commit() throws IOException {
            fileSystem.attempts.commit(folder, output);
        }

        @Override
        public void close() {
            if (!isSealed) {
                output.close();
            }
        }

        @Override
        public ResumeRecoverable persist() {
            throw refusal();
        }

        @Override
        public void commitAfterRecovery() {
            throw refusal();
        }

        @Override
        public CommitRecoverable getRecoverable() {
            throw refusal();
        }
    }
}
