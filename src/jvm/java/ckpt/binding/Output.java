package ckpt.binding;

import java.io.IOException;

/** An object being written, through a buffer. Closing it drops what was not published. */
public final class Output extends Cancellable {
    private static final String DROPPED = "the stream was closed before all of it was stored";

    private final byte[] buffer = new byte[Native.PIECE_BYTES];
    private int buffered;
    private long output;
    private boolean lastPublishFailed;
    private volatile long position;
    private volatile long published = -1;
    private volatile Thread writer = Thread.currentThread();
    private volatile Thread closer;

    Output(long storage, byte[] url, boolean exclusive, long limitMs) throws CkptException {
        super(limitMs);
        try {
            output = Native.create(storage, url, exclusive);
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
            Native.write(output, data, offset, length, token);
        } finally {
            leave();
        }
    }

    /** Makes all that was written visible and durable. More may follow unless this is the last. */
    public void publish(boolean last) throws IOException {
        long token = enter();
        try {
            lastPublishFailed = true; // Until it returns.
            drain();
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

    /** See {@link ObjectStore#mayRemove}. */
    boolean mayRemove(long storage, byte[] folder, long token) throws IOException {
        hold();
        try {
            return Native.mayRemove(storage, folder, output, token);
        } finally {
            leave();
        }
    }

    @Override
    void free() {
        Native.closeOutput(output);
    }
}
