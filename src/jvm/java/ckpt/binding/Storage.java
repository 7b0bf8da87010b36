package ckpt.binding;

import java.io.IOException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** One of the plugin's storages. It lasts as long as the process, as Flink's file systems do. */
public final class Storage {
    /** Gives the storage for the next call. That changes when a delegation token first arrives. */
    public interface Source {
        Storage get() throws IOException;
    }

    private static final Map<List<Object>, Storage> OPEN = new ConcurrentHashMap<>();

    final long address;

    private Storage(long address) {
        this.address = address;
    }

    /**
     * Gives the one storage for these options and keys, so that its users share connections and a
     * memory budget. A new one checks its options against `url`.
     *
     * @param keys null to leave finding credentials to the plugin
     */
    public static synchronized Storage of(String url, Map<String, String> options, KeyBox keys)
            throws IOException {
        List<Object> identity = Arrays.asList(new HashMap<>(options), keys);
        Storage storage = OPEN.get(identity);
        if (storage == null) {
            storage = new Storage(Native.openStorage(url, null, options, keys));
            OPEN.put(identity, storage);
        }
        return storage;
    }

    public Counters counters() {
        return new Counters(address);
    }

    /** The sum over all storages. It loads no native code. */
    public static long total(Counters.Kind kind) {
        return OPEN.values().stream().mapToLong(each -> each.counters().get(kind)).sum();
    }
}
