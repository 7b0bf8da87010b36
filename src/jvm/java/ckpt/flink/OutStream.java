package ckpt.flink;

import ckpt.binding.Output;
import java.io.IOException;
import org.apache.flink.core.fs.FSDataOutputStream;

/**
 * Flink's output stream over an Output. Flink cancels a write by closing it from another thread.
 */
class OutStream extends FSDataOutputStream {
    final Output output;
    private final Runnable onStored;
    private boolean isReported;

    /** `onStored` runs when the file first exists. */
    OutStream(Output output, Runnable onStored) {
        this.output = output;
        this.onStored = onStored;
    }

    @Override
    public void write(int value) throws IOException {
        write(new byte[] {(byte) value}, 0, 1);
    }

    @Override
    public void write(byte[] data, int offset, int length) throws IOException {
        output.write(data, offset, length);
    }

    @Override
    public long getPos() {
        return output.position();
    }

    /** Does nothing: full parts are already uploading, and S3 accepts no smaller part. */
    @Override
    public void flush() {}

    /** Must publish: with file merging, Flink commits checkpoints whose files are only synced. */
    @Override
    public void sync() throws IOException {
        output.publish(false);
        report();
    }

    @Override
    public void close() throws IOException {
        output.finishOrCancel();
        report();
    }

    private synchronized void report() {
        if (!isReported && output.isStored()) {
            isReported = true;
            onStored.run();
        }
    }
}
