package ckpt.binding;

import static ckpt.binding.Native.utf8;

import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * The `objects` table. Thread-safe. It lasts as long as the process, as Flink's file systems do.
 */
public final class ObjectStore {
    private static final Map<Map<String, String>, ObjectStore> OPEN = new HashMap<>();

    private final long storage;

    private ObjectStore(long storage) {
        this.storage = storage;
    }

    /**
     * Gives the one store for these options, so that its users share connections and a memory
     * budget. A new store checks its options against `url`.
     */
    public static synchronized ObjectStore of(String url, Map<String, String> options)
            throws IOException {
        ObjectStore store = OPEN.get(options);
        if (store == null) {
            store = new ObjectStore(Native.openStorage(url, null, options));
            OPEN.put(new HashMap<>(options), store);
        }
        return store;
    }

    public Counters counters() {
        return new Counters(storage);
    }

    public Output create(String url, boolean exclusive) throws IOException {
        return new Output(storage, utf8(url), exclusive);
    }

    public Input open(String url) throws IOException {
        return new Input(storage, utf8(url));
    }

    public Download newDownload() throws IOException {
        return new Download(storage);
    }

    /** Null if there is nothing. With `folders`, a prefix of other objects is found too. */
    public Entry stat(String url, boolean folders) throws IOException {
        List<Entry> entries = new ArrayList<>();
        Native.stat(storage, utf8(url), folders, entries);
        return entries.isEmpty() ? null : entries.get(0);
    }

    public List<Entry> list(String url, boolean recursive) throws IOException {
        List<Entry> entries = new ArrayList<>();
        Native.list(storage, utf8(url), recursive, entries);
        return entries;
    }

    public void copy(String source, String target) throws IOException {
        Native.copy(storage, utf8(source), utf8(target));
    }

    public void remove(String url) throws IOException {
        Native.remove(storage, utf8(url), false);
    }

    /**
     * Deletes all under `url`. If that is denied, deletes the objects one by one: a policy written
     * for another client may not allow aborting uploads.
     */
    public void removePrefix(String url) throws IOException {
        try {
            Native.remove(storage, utf8(url), true);
        } catch (CkptException e) {
            if (e.status() != CkptException.DENIED) {
                throw e;
            }
            for (Entry entry : list(url, true)) {
                remove(url + "/" + entry.name);
            }
            Native.LOG.warn("Unfinished uploads may remain: {}", e.getMessage());
        }
    }

    /**
     * Whether a failed checkpoint's folder may be removed: false if another writer committed it.
     *
     * @param metadata our `_metadata`, which is settled first if its outcome is unknown; or null
     */
    public boolean mayRemove(String folder, Output metadata) throws IOException {
        return metadata == null
                ? Native.mayRemove(storage, utf8(folder), 0, 0)
                : metadata.mayRemove(storage, utf8(folder));
    }
}
