package ckpt.flink;

import ckpt.binding.Output;
import java.io.IOException;
import org.apache.flink.core.fs.Path;
import org.apache.flink.core.fs.RecoverableFsDataOutputStream;
import org.apache.flink.core.fs.RecoverableWriter.CommitRecoverable;
import org.apache.flink.core.fs.RecoverableWriter.ResumeRecoverable;

/**
 * Writes `_metadata`. Only this interface tells a commit from an abort: Flink ends a plain stream
 * with close() in both cases, which would publish a truncated file.
 */
final class MetadataStream extends RecoverableFsDataOutputStream
        implements RecoverableFsDataOutputStream.Committer {
    private final S3FileSystem fileSystem;
    private final String folder;
    private final Output output;
    private volatile boolean isSealed;

    MetadataStream(S3FileSystem fileSystem, Path path) throws IOException {
        this.fileSystem = fileSystem;
        folder = fileSystem.url(path.getParent());
        fileSystem.attempts.metadataOpened(folder);
        output = fileSystem.brief.create(fileSystem.url(path), Output.Mode.METADATA);
    }

    private static UnsupportedOperationException refusal() {
        return new UnsupportedOperationException("a file named _metadata cannot be resumed");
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
