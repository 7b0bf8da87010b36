package ckpt.binding;

import java.io.IOException;

/** An object being written, through a buffer. Closing it drops what was not published. */
public final class Output extends Cancellable {
    /** What may be at the URL already. The numbers are the CKPT_OBJECT_* flags of plugin.h. */
    public enum Mode {
        OVERWRITE(0),
        EXCLUSIVE(1),
        /** The name is new by construction, so it is checked only where that costs nothing. */
        UNIQUE(1 << 3),
        /** Exclusive, and its bytes are kept for {@link ObjectStore#confirm}. */
        METADATA(1);

        private final int flags;

        Mode(int flags) {
            this.flags = flags;
        }
    }

    private static final String DROPPED = "the stream was closed before all of it was stored";

    private final byte[] buffer = new byte[Native.PIECE_BYTES];
    private final long storage;
    private int buffered;
    private long output;
    private final boolean keepsCopy;
    private long copy;
    private boolean hasLostBytes;
    private boolean lastPublishFailed;
    private volatile long position;
    private volatile long published = -1;
    private volatile Thread writer = Thread.currentThread();
    private volatile Thread closer;

    Output(long storage, byte[] url, Mode mode, long limitMs) throws CkptException {
        super(limitMs);
        this.storage = storage;
        keepsCopy = mode == Mode.METADATA;
        try {
            output = Native.create(storage, url, mode.flags);
        } finally {
            if (output == 0) {
                close();
            }
        }
    }

    public long position() {
        return position;
    }

    public void write(byte[] data, int offset, int length) throws IOException {
        Native.checkRange(data, offset, length);
        hold();
        try {
            writer = Thread.currentThread();
            position += length;
            if (length > buffer.length - buffered) {
                drain();
            }
            if (length >= buffer.length) {
                send(data, offset, length);
            } else {
                System.arraycopy(data, offset, buffer, buffered, length);
                buffered += length;
            }
        } finally {
            leave();
        }
    }

    private void drain() throws IOException {
        int length = buffered;
        buffered = 0;
        if (length > 0) {
            send(buffer, 0, length);
        }
    }

    private void send(byte[] data, int offset, int length) throws IOException {
        long token = enter();
        try {
            checkWhole();
            hasLostBytes = true; // Until it returns.
            Native.write(output, data, offset, length, token);
            if (keepsCopy) {
                copy = Native.appendToCopy(copy, data, offset, length);
            }
            hasLostBytes = false;
        } finally {
            leave();
        }
    }

    /** What follows a failed write would be stored at another position than the caller recorded. */
    private void checkWhole() throws IOException {
        if (hasLostBytes) {
            throw new IOException("an earlier write to the stream failed");
        }
    }

    /** Makes all that was written visible and durable. More may follow unless this is the last. */
    public void publish(boolean last) throws IOException {
        long token = enter();
        try {
            lastPublishFailed = true; // Until it returns.
            drain();
            checkWhole();
            Native.publish(output, last, token);
            lastPublishFailed = false;
            published = position;
        } finally {
            leave();
        }
    }

    /**
     * Publishes and closes. If another thread is in a call, cancels that call and closes instead.
     * The writing thread gets an exception if another thread's close dropped some of its bytes.
     */
    public void finishOrCancel() throws IOException {
        Thread caller = Thread.currentThread();
        if (holdIfIdle()) {
            try {
                closer = caller;
                // Flink deletes a file whose publish failed, and a retry would recreate it.
                if (lastPublishFailed) {
                    throw new IOException(DROPPED);
                }
                publish(true);
            } finally {
                close();
                leave();
            }
            return;
        }
        close();
        if (caller == writer && caller != closer && published != position) {
            throw new IOException(DROPPED);
        }
    }

    /** Whether any of it has been published. */
    public boolean isStored() {
        return published >= 0;
    }

    /** See {@link ObjectStore#confirm}. */
    void confirm(byte[] folder, byte[][] ownFiles) throws IOException {
        long token = enter();
        try {
            Native.confirm(storage, folder, copy, ownFiles, token);
        } finally {
            leave();
        }
    }

    /** See {@link ObjectStore#removeFailed}. */
    boolean removeFailed(byte[] folder, long token) throws IOException {
        hold();
        try {
            return Native.removeFailed(storage, folder, output, token);
        } finally {
            leave();
        }
    }

    @Override
    void free() {
        Native.freeCopy(copy);
        Native.closeOutput(output);
    }
}
