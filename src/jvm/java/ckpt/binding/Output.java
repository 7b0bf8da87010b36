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

    Output(long storage, byte[] url, boolean exclusive) throws CkptException {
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
        long token = enter();
        try {
            writer = Thread.currentThread();
            position += length;
            if (length > buffer.length - buffered) {
                drain(token);
            }
            if (length >= buffer.length) {
                Native.write(output, data, offset, length, token);
            } else {
                System.arraycopy(data, offset, buffer, buffered, length);
                buffered += length;
            }
        } finally {
            leave();
        }
    }

    private void drain(long token) throws CkptException {
        int length = buffered;
        buffered = 0;
        if (length > 0) {
            Native.write(output, buffer, 0, length, token);
        }
    }

    /** Makes all that was written visible and durable. More may follow unless this is the last. */
    public void publish(boolean last) throws IOException {
        long token = enter();
        try {
            lastPublishFailed = true; // Until it returns.
            drain(token);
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
        if (enterIfIdle()) {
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
    boolean mayRemove(long storage, byte[] folder) throws IOException {
        long token = enter();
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
