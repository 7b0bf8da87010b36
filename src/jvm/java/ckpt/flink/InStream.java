package ckpt.flink;

import ckpt.binding.Input;
import java.io.IOException;
import java.nio.ByteBuffer;
import org.apache.flink.core.fs.ByteBufferReadable;
import org.apache.flink.core.fs.FSDataInputStream;

/** Flink's input stream over an Input. Flink cancels a read by closing it from another thread. */
final class InStream extends FSDataInputStream implements ByteBufferReadable {
    private final Input input;

    InStream(Input input) {
        this.input = input;
    }

    @Override
    public int read() throws IOException {
        return input.read();
    }

    @Override
    public int read(byte[] data, int offset, int length) throws IOException {
        return input.read(data, offset, length);
    }

    @Override
    public int read(ByteBuffer target) throws IOException {
        return input.read(target);
    }

    @Override
    public int read(long position, ByteBuffer target) throws IOException {
        return input.readAt(position, target);
    }

    @Override
    public long getPos() {
        return input.position();
    }

    @Override
    public void seek(long position) throws IOException {
        input.seek(position);
    }

    @Override
    public long skip(long count) throws IOException {
        long skipped = Math.max(0, Math.min(count, remaining()));
        input.seek(input.position() + skipped);
        return skipped;
    }

    /** Gives all the remaining bytes, since some of Flink's readers take 0 to mean the end. */
    @Override
    public int available() throws IOException {
        return (int) Math.min(remaining(), Integer.MAX_VALUE);
    }

    private long remaining() throws IOException {
        return Math.max(0, input.length() - input.position());
    }

    @Override
    public void close() {
        input.close();
    }
}
