package ckpt.flink;

import ckpt.binding.Upload;
import ckpt.binding.UploadState;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.UUID;
import org.apache.flink.core.fs.RecoverableFsDataOutputStream;
import org.apache.flink.core.fs.RecoverableWriter.ResumeRecoverable;

/** A sink's open file. Encoders write a few bytes at a time, so those writes take no lock. */
final class SinkStream extends RecoverableFsDataOutputStream {
    private static final int BUFFER_BYTES = 64 * 1024;

    private final SinkWriter writer;
    private final String key;
    private final Upload upload;
    private final ByteBuffer buffer = ByteBuffer.allocate(BUFFER_BYTES);
    private long position;
    private volatile boolean isClosed;

    SinkStream(SinkWriter writer, String key, Upload upload, long position) {
        this.writer = writer;
        this.key = key;
        this.upload = upload;
        this.position = position;
    }

    @Override
    public void write(int value) throws IOException {
        makeRoom(1);
        buffer.put((byte) value);
        position++;
    }

    @Override
    public void write(byte[] data, int offset, int length) throws IOException {
        makeRoom(length);
        if (length < BUFFER_BYTES) {
            buffer.put(data, offset, length);
        } else {
            upload.write(data, offset, length);
        }
        position += length;
    }

    private void makeRoom(int length) throws IOException {
        if (isClosed) {
            throw new IOException("the stream is closed");
        }
        if (length >= buffer.remaining()) {
            drain();
        }
    }

    private void drain() throws IOException {
        upload.write(buffer.array(), 0, buffer.position());
        buffer.clear();
    }

    @Override
    public long getPos() {
        return position;
    }

    /** flush() and sync() do nothing: only what persist() returns can be recovered. */
    @Override
    public void flush() {}

    @Override
    public void sync() {}

    /**
     * Flink deletes each checkpoint's tail once the next completes, so no two may share one. The
     * key is Hadoop's. Its underscore hides the tail from Flink's, Spark's and Hive's readers.
     */
    @Override
    public ResumeRecoverable persist() throws IOException {
        int name = key.lastIndexOf('/') + 1;
        return export(
                key.substring(0, name) + "_" + key.substring(name) + "_tmp_" + UUID.randomUUID());
    }

    /** Sinks do not call close() after this. */
    @Override
    public Committer closeForCommit() throws IOException {
        try {
            return writer.recoverForCommit(export(null));
        } finally {
            close();
        }
    }

    private SinkFile export(String tailKey) throws IOException {
        drain();
        UploadState state = upload.export(writer.url(tailKey));
        if (state.length() != position) {
            throw new IOException("an earlier write to " + writer.url(key) + " failed");
        }
        return new SinkFile(key, state, tailKey);
    }

    @Override
    public void close() {
        isClosed = true;
        upload.close();
    }
}
