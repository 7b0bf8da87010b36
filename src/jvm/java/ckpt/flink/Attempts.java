package ckpt.flink;

import ckpt.binding.CkptException;
import ckpt.binding.ObjectStore;
import ckpt.binding.Output;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Pattern;

/**
 * The checkpoint folders that this process has begun and not committed. Flink deletes the folder of
 * any checkpoint that fails, even if it failed because another writer committed there first. So the
 * plugin is asked before one of these is deleted.
 */
final class Attempts {
    static final String METADATA = "_metadata";

    private static final Pattern CHECKPOINT_FOLDER = Pattern.compile(".*/chk-\\d+");

    private final ObjectStore store;
    private final Set<String> uncommitted = ConcurrentHashMap.newKeySet();
    private final Map<String, Output> unsettled = new ConcurrentHashMap<>();

    Attempts(ObjectStore store) {
        this.store = store;
    }

    void begin(String folder) {
        if (CHECKPOINT_FOLDER.matcher(folder).matches()) {
            uncommitted.add(folder);
        }
    }

    boolean isUncommitted(String folder) {
        return uncommitted.contains(folder) || unsettled.containsKey(folder);
    }

    /** Publishes `metadata`, and closes it unless the outcome is unknown. */
    void commit(String folder, Output metadata) throws IOException {
        begin(folder);
        try {
            metadata.publish(true);
            uncommitted.remove(folder);
        } catch (CkptException e) {
            if (e.status() == CkptException.OUTCOME_UNKNOWN) {
                unsettled.put(folder, metadata);
            }
            throw e;
        } catch (InterruptedIOException e) {
            unsettled.put(folder, metadata);
            throw e;
        } finally {
            if (unsettled.get(folder) != metadata) {
                metadata.close();
            }
        }
    }

    /** Removes the folder of a failed attempt. False if another writer's checkpoint is in it. */
    boolean dispose(String folder) throws IOException {
        Output metadata = unsettled.remove(folder);
        boolean mayRemove;
        try {
            mayRemove = store.mayRemove(folder, metadata);
        } catch (IOException e) {
            if (metadata != null) {
                unsettled.put(folder, metadata);
            }
            throw e;
        }
        if (metadata != null) {
            metadata.close();
        }
        if (!mayRemove) {
            return false;
        }
        if (metadata != null) {
            // The `_metadata` is ours, so a repeated delete must not take it for a rival's.
            uncommitted.remove(folder);
        }
        store.removePrefix(folder);
        uncommitted.remove(folder);
        return true;
    }
}
