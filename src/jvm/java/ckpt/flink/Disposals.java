package ckpt.flink;

import ckpt.binding.CkptException;
import ckpt.binding.ObjectStore;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Deletes state that nothing needs any more. A job does not end until Flink has deleted its files
 * one by one, and Flink never repeats a delete. So in an outage they go on in the background.
 */
final class Disposals {
    interface Disposal {
        boolean run(ObjectStore store) throws IOException;
    }

    private static final Logger LOG = LoggerFactory.getLogger(Disposals.class);
    private static final long PATIENCE_MS = 4000;
    private static final int THREADS = 4;
    private static final int MOST_DEFERRED = 100_000;

    private final ObjectStore store;
    private final Set<String> deferred = ConcurrentHashMap.newKeySet();
    private final ThreadPoolExecutor background =
            new ThreadPoolExecutor(
                    THREADS,
                    THREADS,
                    1,
                    TimeUnit.SECONDS,
                    new LinkedBlockingQueue<>(),
                    Disposals::newThread);
    private volatile boolean isInOutage;

    Disposals(ObjectStore store) {
        this.store = store;
        background.allowCoreThreadTimeOut(true);
    }

    private static Thread newThread(Runnable work) {
        Thread thread = new Thread(work, "ckpt-disposals");
        thread.setDaemon(true);
        // The caller's loader may be a job's, which must be free to go.
        thread.setContextClassLoader(Disposals.class.getClassLoader());
        return thread;
    }

    /** True also if it was deferred: after any other result, Flink would ask the store again. */
    boolean run(String url, Disposal disposal) throws IOException {
        if (!isInOutage) {
            try {
                return disposal.run(store.within(PATIENCE_MS));
            } catch (IOException e) {
                if (!isOutage(e)) {
                    throw e;
                }
                LOG.warn("Deleting in the background until the store answers: {}", e.getMessage());
                isInOutage = true;
            }
        }
        if (deferred.size() >= MOST_DEFERRED) {
            LOG.warn("Leaving {} for ckpt gc: too many deletes are waiting", url);
        } else {
            deferred.add(url);
            background.execute(() -> runDeferred(url, disposal));
        }
        return true;
    }

    /** Call it before `url` is used anew. */
    void forget(String url) {
        deferred.remove(url);
    }

    private void runDeferred(String url, Disposal disposal) {
        boolean isStillOut = false;
        try {
            if (deferred.remove(url)) {
                disposal.run(store);
            }
        } catch (IOException e) {
            LOG.warn("Leaving {} for ckpt gc: {}", url, e.getMessage());
            isStillOut = isOutage(e);
        }
        isInOutage = isStillOut && !deferred.isEmpty();
    }

    private static boolean isOutage(IOException failure) {
        if (!(failure instanceof CkptException)) {
            return failure instanceof InterruptedIOException;
        }
        int status = ((CkptException) failure).status();
        return status == CkptException.TIMED_OUT
                || status == CkptException.UNREACHABLE
                || status == CkptException.OUTCOME_UNKNOWN;
    }
}
