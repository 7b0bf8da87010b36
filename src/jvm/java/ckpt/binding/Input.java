package ckpt.binding;

import java.io.EOFException;
import java.io.IOException;

/** An object being read. It is buffered, since Flink's heap restore reads one byte at a time. */
public final class Input extends Cancellable {
    private final byte[] buffer;
    private final long length;
    private long reader;
    private long bufferStart;
    private int buffered;
    private int taken;

    Input(long storage, byte[] url) throws IOException {
        long token = enter();
        try {
            reader = Native.openReader(storage, url, token);
        } finally {
            leave();
            if (reader == 0) {
                close();
            }
        }
        length = Native.length(reader);
        buffer = new byte[(int) Math.min(length, Native.PIECE_BYTES)];
    }

    public long length() {
        return length;
    }

    public long position() {
        return bufferStart + taken;
    }

    public void seek(long position) throws IOException {
        if (position < 0 || position > length) {
            throw new EOFException("cannot seek to " + position + " in " + length + " bytes");
        }
        if (position < bufferStart || position > bufferStart + buffered) {
            bufferStart = position;
            buffered = 0;
        }
        taken = (int) (position - bufferStart);
    }

    /** A byte, or -1 at the end. */
    public int read() throws IOException {
        return hasBuffered() ? buffer[taken++] & 0xff : -1;
    }

    /** Gives fewer than `count` bytes only at the end, and -1 if none is left. */
    public int read(byte[] data, int offset, int count) throws IOException {
        Native.checkRange(data, offset, count);
        int done = 0;
        while (done < count && hasBuffered()) {
            int piece = Math.min(count - done, buffered - taken);
            System.arraycopy(buffer, taken, data, offset + done, piece);
            taken += piece;
            done += piece;
        }
        return done == 0 && count > 0 ? -1 : done;
    }

    private boolean hasBuffered() throws IOException {
        if (taken < buffered && !isClosed()) {
            return true;
        }
        long token = enter();
        try {
            bufferStart += taken;
            taken = 0;
            buffered = 0;
            buffered = Native.read(reader, bufferStart, buffer, token);
            return buffered > 0;
        } finally {
            leave();
        }
    }

    @Override
    void free() {
        Native.closeReader(reader);
    }
}
