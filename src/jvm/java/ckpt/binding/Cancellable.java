package ckpt.binding;

import java.io.Closeable;
import java.io.IOException;
import java.util.concurrent.locks.ReentrantLock;

/** A native object that one thread uses. Any thread may close it, which cancels a blocked call. */
public abstract class Cancellable implements Closeable {
    private final ReentrantLock inUse = new ReentrantLock();
    private final Object tokenLock = new Object();
    private long token;
    private volatile boolean isClosed;

    Cancellable() throws CkptException {
        token = Native.newToken();
    }

    /** Locks the object and gives its cancel token. The caller must then call {@link #leave}. */
    final long enter() throws IOException {
        inUse.lock();
        if (isClosed) {
            inUse.unlock();
            throw new IOException("the stream is closed");
        }
        return token;
    }

    /** As {@link #enter}, but false if it is closed or another thread is in a call. */
    final boolean enterIfIdle() {
        if (!inUse.tryLock()) {
            return false;
        }
        if (isClosed) {
            inUse.unlock();
            return false;
        }
        return true;
    }

    final void leave() {
        inUse.unlock();
    }

    final boolean isClosed() {
        return isClosed;
    }

    abstract void free();

    @Override
    public final void close() {
        isClosed = true;
        synchronized (tokenLock) {
            if (token != 0) {
                Native.triggerToken(token);
            }
        }
        inUse.lock();
        try {
            if (token != 0) {
                free();
            }
            synchronized (tokenLock) {
                Native.freeToken(token);
                token = 0;
            }
        } finally {
            inUse.unlock();
        }
    }
}
