package ckpt.flink;

import ckpt.binding.CkptException;
import ckpt.binding.ObjectStore;
import ckpt.binding.Output;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.regex.Pattern;

/**
 * The checkpoint folders that this process has begun and not committed. Flink deletes the folder of
 * any checkpoint that fails, even if a rival with the same id has files in it. So the plugin
 * removes these folders, and confirms that no rival's removal has harmed a commit.
 */
final class Attempts {
    static final String METADATA = "_metadata";

    private static final Pattern CHECKPOINT_FOLDER = Pattern.compile(".*/chk-\\d+");

    private static final class Attempt {
        /** The state that this process has stored in the folder. */
        final Set<String> files = ConcurrentHashMap.newKeySet();

        final AtomicBoolean isFresh = new AtomicBoolean();

        /** A coordinator makes the folder, and writes `_metadata` last. Other tools may not. */
        volatile boolean isCoordinated;

        /** Kept after a failed commit that may have published it, to tell it from a rival's. */
        volatile Output metadata;
    }

    private final ObjectStore store;
    private final Map<String, Attempt> uncommitted = new ConcurrentHashMap<>();

    Attempts(ObjectStore store) {
        this.store = store;
    }

    private Attempt attemptAt(String folder) {
        return uncommitted.computeIfAbsent(folder, unused -> new Attempt());
    }

    private Attempt attemptAround(String file) {
        return uncommitted.get(file.substring(0, file.lastIndexOf('/')));
    }

    void folderMade(String folder) {
        if (CHECKPOINT_FOLDER.matcher(folder).matches()) {
            Attempt attempt = attemptAt(folder);
            attempt.isCoordinated = true;
            attempt.isFresh.set(true);
        }
    }

    void metadataOpened(String folder) {
        if (CHECKPOINT_FOLDER.matcher(folder).matches()) {
            attemptAt(folder).isFresh.set(false);
        }
    }

    void fileStored(String url) {
        Attempt attempt = attemptAround(url);
        if (attempt != null) {
            attempt.files.add(url);
            if (url.endsWith("/" + METADATA)) {
                attempt.isFresh.set(false);
            }
        }
    }

    void fileDeleted(String url) {
        Attempt attempt = attemptAround(url);
        if (attempt != null) {
            attempt.files.remove(url);
        }
    }

    /** True once, between the making of the folder and the opening of its `_metadata`. */
    boolean takeFreshness(String folder) {
        Attempt attempt = uncommitted.get(folder);
        return attempt != null && attempt.isFresh.getAndSet(false);
    }

    boolean isUncommitted(String folder) {
        return uncommitted.containsKey(folder);
    }

    /** Publishes `metadata`, and closes it unless dispose() will need it. */
    void commit(String folder, Output metadata) throws IOException {
        metadataOpened(folder); // Again, in case a rival in this process has committed since.
        try {
            metadata.publish(true);
        } catch (IOException e) {
            if (e instanceof CkptException
                    && ((CkptException) e).status() != CkptException.OUTCOME_UNKNOWN) {
                metadata.close();
            } else {
                attemptAt(folder).metadata = metadata;
            }
            throw e;
        }
        Attempt attempt = attemptAt(folder);
        attempt.metadata = metadata;
        if (attempt.isCoordinated) {
            store.confirm(folder, metadata, new ArrayList<>(attempt.files));
        }
        uncommitted.remove(folder);
        metadata.close();
    }

    /** Removes the folder of a failed attempt. False if another writer's checkpoint is in it. */
    boolean dispose(String folder, ObjectStore through) throws IOException {
        Attempt attempt = attemptAt(folder);
        attempt.isFresh.set(false);
        attempt.files.clear();
        Output metadata = attempt.metadata;
        boolean isGone = through.removeFailed(folder, metadata);
        attempt.metadata = null;
        if (metadata != null) {
            metadata.close();
        }
        if (isGone) {
            uncommitted.remove(folder);
        }
        return isGone;
    }
}
