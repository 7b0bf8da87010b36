package ckpt.flink;

import ckpt.binding.Output;
import java.io.IOException;
import java.io.UncheckedIOException;

/**
 * A file of the changelog back end. That swallows an IOException from its last writes or from
 * close(), and completes a checkpoint that names the missing file. An unchecked exception fails the
 * checkpoint.
 */
final class ChangelogStream extends OutStream {
    static final String FOLDER = "dstl";

    ChangelogStream(Output output) {
        super(output, () -> {});
    }

    @Override
    public void write(byte[] data, int offset, int length) {
        try {
            super.write(data, offset, length);
        } catch (IOException e) {
            output.close();
            throw new UncheckedIOException(e);
        }
    }

    @Override
    public void close() {
        try {
            super.close();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
