package ckpt.binding;

import static ckpt.binding.Native.utf8;

import java.io.Closeable;
import java.io.IOException;
import java.util.Map;

/** The `tasks` table for one job. Thread-safe, but no call may overlap with {@link #close}. */
public final class Tasks implements Closeable {
    /** A task's last checkpoint of one version. */
    public static final class Stored {
        public final byte[] data;
        public final long timeMs;

        Stored(byte[] data, long timeMs) {
            this.data = data;
            this.timeMs = timeMs;
        }
    }

    private long storage;
    private long tasks;
    private Counters finalCounters;

    public Tasks(String url, String job, Map<String, String> options) throws IOException {
        storage = Native.openStorage(url, job, options);
        try {
            tasks = Native.openTasks(storage);
        } catch (IOException e) {
            Native.closeStorage(storage);
            throw e;
        }
    }

    /** A metrics reporter may call this at any time, even during or after {@link #close}. */
    public synchronized Counters counters() {
        return storage == 0 ? finalCounters : new Counters(storage);
    }

    public void createResources() throws IOException {
        Native.createTaskResources(tasks);
    }

    public void register(String task) throws IOException {
        Native.registerTask(tasks, utf8(task));
    }

    public void write(String task, long version, byte[] data) throws IOException {
        Native.writeTask(tasks, utf8(task), version, data);
    }

    /** Null only if none is stored. */
    public Stored read(String task, long version) throws IOException {
        long[] timeMs = new long[1];
        byte[] data = Native.readTask(tasks, utf8(task), version, timeMs);
        return data == null ? null : new Stored(data, timeMs[0]);
    }

    public void clear() throws IOException {
        Native.clearTasks(tasks);
    }

    @Override
    public synchronized void close() {
        finalCounters = counters();
        Native.freeTasks(tasks);
        Native.closeStorage(storage);
        tasks = 0;
        storage = 0;
    }
}
