package ckpt.binding;

import java.io.EOFException;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ReadOnlyBufferException;

/**
 * An object being read. It sends nothing and holds nothing until it is used, since ForSt opens far
 * more streams than it reads. Small reads are buffered: a heap restore reads one byte at a time.
 */
public final class Input extends Cancellable {
    private static final byte[] NO_BUFFER = {};
    private static final int FIRST_FILL_BYTES = 4096;

    /** Bounds the native copy through which a positioned read fills an array. */
    private static final int POSITIONED_PIECE_BYTES = 8 << 20;

    private final long storage;
    private final byte[] url;
    private long reader;
    private volatile long length = -1;

    private byte[] buffer = NO_BUFFER;
    private int nextFillBytes = FIRST_FILL_BYTES;
    private long bufferStart;
    private int buffered;
    private int taken;

    Input(long storage, byte[] url) {
        this.storage = storage;
        this.url = url;
    }

    /** Opens the object if no read has done so. */
    public long length() throws IOException {
        if (length < 0) {
            long token = enter();
            try {
                open(position(), 0, token);
            } catch (CkptException e) {
                throw translated(e);
            } finally {
                leave();
            }
        }
        return length;
    }

    public long position() {
        return bufferStart + taken;
    }

    /** While the length is unknown, a position past the end fails at the next read instead. */
    public void seek(long position) throws IOException {
        checkPosition(position);
        if (position < bufferStart || position > bufferStart + buffered) {
            dropBuffered(position);
            nextFillBytes = FIRST_FILL_BYTES;
        }
        taken = (int) (position - bufferStart);
    }

    private void checkPosition(long position) throws EOFException {
        if (position < 0 || (length >= 0 && position > length)) {
            String size = length < 0 ? "" : " in " + length + " bytes";
            throw new EOFException("cannot seek to " + position + size);
        }
    }

    private void dropBuffered(long position) {
        bufferStart = position;
        buffered = 0;
        taken = 0;
    }

    /** A byte, or -1 at the end. */
    public int read() throws IOException {
        return hasBuffered() || fill() ? buffer[taken++] & 0xff : -1;
    }

    /** Gives fewer than `count` bytes only at the end, and -1 if none is left. */
    public int read(byte[] data, int offset, int count) throws IOException {
        Native.checkRange(data, offset, count);
        if (hasBuffered() && count <= buffered - taken) {
            System.arraycopy(buffer, taken, data, offset, count);
            taken += count;
            return count;
        }
        return read(ByteBuffer.wrap(data, offset, count));
    }

    /** Likewise, for the room that `target` has left. */
    public int read(ByteBuffer target) throws IOException {
        int wanted = target.remaining();
        boolean hasMore = true;
        while (hasMore && target.hasRemaining()) {
            if (hasBuffered()) {
                int piece = Math.min(target.remaining(), buffered - taken);
                target.put(buffer, taken, piece);
                taken += piece;
            } else if (target.remaining() < nextFillBytes) {
                hasMore = fill();
            } else {
                int count = fetch(position(), target, false);
                dropBuffered(position() + count);
                hasMore = count > 0;
            }
        }
        return countOrEnd(wanted, target);
    }

    /** Likewise, but at `position`. It reads nothing ahead, and leaves position() alone. */
    public int readAt(long position, ByteBuffer target) throws IOException {
        if (position < 0) {
            throw new EOFException("cannot read at " + position);
        }
        int wanted = target.remaining();
        boolean hasMore = true;
        while (hasMore && target.hasRemaining()) {
            hasMore = fetch(position + wanted - target.remaining(), target, true) > 0;
        }
        return countOrEnd(wanted, target);
    }

    private static int countOrEnd(int wanted, ByteBuffer target) {
        return wanted > 0 && target.remaining() == wanted ? -1 : wanted - target.remaining();
    }

    private boolean hasBuffered() {
        return taken < buffered && !isClosed();
    }

    /** False at the end. Each fill that follows another takes more, so only scans pay for room. */
    private boolean fill() throws IOException {
        dropBuffered(position());
        if (buffer.length < nextFillBytes) {
            buffer = new byte[nextFillBytes];
        }
        buffered = fetch(bufferStart, ByteBuffer.wrap(buffer, 0, nextFillBytes), false);
        if (buffered == nextFillBytes) {
            nextFillBytes = Math.min(2 * nextFillBytes, Native.PIECE_BYTES);
        }
        return buffered > 0;
    }

    /** Reads once into `target`, and advances it. Gives 0 at the end. */
    private int fetch(long position, ByteBuffer target, boolean isRandom) throws IOException {
        if (target.isReadOnly()) {
            throw new ReadOnlyBufferException();
        }
        int most = isRandom ? POSITIONED_PIECE_BYTES : Native.PIECE_BYTES;
        int size = target.isDirect() ? target.remaining() : Math.min(target.remaining(), most);
        long token = enter();
        try {
            open(position, isRandom ? size : 0, token);
            if (!isRandom) {
                checkPosition(position);
            }
            if (position >= length) {
                return 0;
            }
            int start = target.position();
            int count;
            if (target.isDirect()) {
                count = Native.readDirect(reader, position, isRandom, target, start, size, token);
            } else {
                int offset = target.arrayOffset() + start;
                count =
                        Native.read(
                                reader, position, isRandom, target.array(), offset, size, token);
            }
            target.position(start + count);
            return count;
        } catch (CkptException e) {
            throw translated(e);
        } finally {
            leave();
        }
    }

    /** The request fetches the bytes that are wanted. `size` is 0 for a caller that reads on. */
    private void open(long position, int size, long token) throws IOException {
        if (reader == 0) {
            reader = Native.openReader(storage, url, position, size, token);
            length = Native.length(reader);
        }
    }

    private static IOException translated(CkptException failure) {
        return failure.status() == CkptException.NOT_FOUND
                ? new FileNotFoundException(failure.getMessage())
                : failure;
    }

    @Override
    void free() {
        Native.closeReader(reader);
    }
}
