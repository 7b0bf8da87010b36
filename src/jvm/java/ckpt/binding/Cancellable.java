package ckpt.binding;

import java.io.Closeable;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.channels.AsynchronousCloseException;
import java.nio.channels.spi.AbstractInterruptibleChannel;
import java.util.concurrent.locks.ReentrantLock;

/**
 * A native object that one thread uses at a time. A blocked call ends when any thread closes the
 * object, or when its own thread is interrupted. An interrupt leaves the object open.
 */
public abstract class Cancellable implements Closeable {
    private final long limitMs;
    private final ReentrantLock inUse = new ReentrantLock();
    private final Object tokenLock = new Object();
    private long token;
    private InterruptHook hook;
    private int hookedAtDepth;
    private boolean isFreed;
    private volatile boolean isClosed;

    Cancellable() {
        this(0);
    }

    /** Each call may take `limitMs`, or with 0 as long as it makes progress. */
    Cancellable(long limitMs) {
        this.limitMs = limitMs;
    }

    /** A channel is the JDK's only way to hear of an interrupt while in native code. */
    private final class InterruptHook extends AbstractInterruptibleChannel {
        void attach() {
            begin();
        }

        void detach() {
            try {
                end(true);
            } catch (AsynchronousCloseException e) {
                // If the interrupt came in time to stop the call, the call has thrown.
            }
        }

        @Override
        protected void implCloseChannel() {
            trigger();
        }
    }

    /** Locks the object, for work that cannot block. The caller must then call {@link #leave}. */
    final void hold() throws IOException {
        try {
            if (!inUse.tryLock()) {
                inUse.lockInterruptibly();
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException("interrupted while another thread used the stream");
        }
        if (isClosed) {
            inUse.unlock();
            throw new IOException("the stream is closed");
        }
    }

    /** As {@link #hold}, but false if it is closed or another thread is in a call. */
    final boolean holdIfIdle() {
        if (!inUse.tryLock()) {
            return false;
        }
        if (isClosed) {
            inUse.unlock();
            return false;
        }
        return true;
    }

    /** As {@link #hold}, and gives the token for native calls that may block. */
    final long enter() throws IOException {
        hold();
        try {
            if (hookedAtDepth == 0) {
                if (hook == null || !hook.isOpen()) {
                    renewToken();
                }
                hookedAtDepth = inUse.getHoldCount();
                hook.attach();
            }
            return token;
        } catch (IOException | RuntimeException | Error e) {
            leave();
            throw e;
        }
    }

    final void leave() {
        if (inUse.getHoldCount() == hookedAtDepth) {
            hookedAtDepth = 0;
            hook.detach();
        }
        inUse.unlock();
    }

    /** A token stays triggered, so each interrupt uses one up. */
    private void renewToken() throws CkptException {
        replaceToken(Native.newToken(limitMs));
        hook = new InterruptHook();
        if (isClosed) {
            trigger();
        }
    }

    private void replaceToken(long next) {
        synchronized (tokenLock) {
            if (token != 0) {
                Native.freeToken(token);
            }
            token = next;
        }
    }

    private void trigger() {
        synchronized (tokenLock) {
            if (token != 0) {
                Native.triggerToken(token);
            }
        }
    }

    final boolean isClosed() {
        return isClosed;
    }

    abstract void free();

    @Override
    public final void close() {
        isClosed = true;
        trigger();
        inUse.lock();
        try {
            if (!isFreed) {
                isFreed = true;
                free();
                replaceToken(0);
            }
        } finally {
            inUse.unlock();
        }
    }
}
