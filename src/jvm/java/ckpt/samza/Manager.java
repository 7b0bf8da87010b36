package ckpt.samza;

import static java.nio.charset.StandardCharsets.UTF_8;

import ckpt.binding.Tasks;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import org.apache.samza.SamzaException;
import org.apache.samza.checkpoint.Checkpoint;
import org.apache.samza.checkpoint.CheckpointManager;
import org.apache.samza.container.TaskName;

/** One job's checkpoints. Thread-safe. */
final class Manager implements CheckpointManager {
    /** The grouper's name is stored as a task checkpoint of version 0, which Samza never uses. */
    private static final String JOB_RECORD = "grouper";

    private static final int JOB_RECORD_VERSION = 0;

    private final Settings settings;
    private final Metrics metrics;
    private final Set<TaskName> registered = ConcurrentHashMap.newKeySet();
    private final Map<TaskName, Optional<Checkpoint>> firstReads = new ConcurrentHashMap<>();
    private final ReadWriteLock lifetime = new ReentrantReadWriteLock();
    private Tasks tasks;
    private volatile boolean isGrouperStored;

    Manager(Settings settings, Metrics metrics) {
        this.settings = settings;
        this.metrics = metrics;
    }

    private interface Action<T> {
        T run() throws IOException;
    }

    private static <T> T attempt(String doing, Lock lock, Action<T> action) {
        lock.lock();
        try {
            return action.run();
        } catch (IOException e) {
            throw new SamzaException(doing + " failed: " + e.getMessage(), e);
        } finally {
            lock.unlock();
        }
    }

    /** Samza calls this, and clearCheckpoints(), on a manager that it never starts or stops. */
    @Override
    public void createResources() {
        attempt(
                "Preparing the store for checkpoints",
                lifetime.readLock(),
                () -> {
                    try (Tasks own = metrics.watch(settings.open())) {
                        own.createResources();
                    }
                    return null;
                });
    }

    @Override
    public void clearCheckpoints() {
        attempt(
                "Clearing the checkpoints",
                lifetime.writeLock(),
                () -> {
                    isGrouperStored = false;
                    firstReads.clear();
                    try (Tasks own = metrics.watch(settings.open())) {
                        own.clear();
                    }
                    return null;
                });
    }

    @Override
    public void register(TaskName task) {
        registered.add(task);
    }

    @Override
    public void start() {
        attempt(
                "Starting the checkpoint manager",
                lifetime.writeLock(),
                () -> {
                    if (tasks == null) {
                        Tasks opened = metrics.watch(settings.open());
                        try {
                            isGrouperStored = checkGrouper(opened, settings);
                            tasks = opened;
                        } finally {
                            if (tasks == null) {
                                opened.close();
                            }
                        }
                    }
                    return null;
                });
    }

    /** Refuses another grouper's checkpoints, and tells whether the job's own grouper is stored. */
    static boolean checkGrouper(Tasks opened, Settings settings) throws IOException {
        opened.register(JOB_RECORD);
        Tasks.Stored stored = opened.read(JOB_RECORD, JOB_RECORD_VERSION);
        if (stored == null) {
            return false;
        }
        String grouper = new String(stored.data, UTF_8);
        settings.checkGrouper(grouper);
        return settings.grouper.equals(grouper);
    }

    @Override
    public void stop() {
        attempt(
                "Stopping the checkpoint manager",
                lifetime.writeLock(),
                () -> {
                    if (tasks != null) {
                        tasks.close();
                        tasks = null;
                        firstReads.clear();
                    }
                    return null;
                });
    }

    private String admit(TaskName task) throws IOException {
        if (tasks == null) {
            throw new IOException("the manager is not started");
        }
        if (!registered.contains(task)) {
            throw new IOException("the task is not registered");
        }
        tasks.register(task.getTaskName());
        return task.getTaskName();
    }

    @Override
    public void writeCheckpoint(TaskName task, Checkpoint checkpoint) {
        attempt(
                "Writing the checkpoint of " + task,
                lifetime.readLock(),
                () -> {
                    String name = admit(task);
                    storeGrouperOnce();
                    tasks.write(name, checkpoint.getVersion(), Serde.toBytes(checkpoint));
                    return null;
                });
    }

    private synchronized void storeGrouperOnce() throws IOException {
        if (!isGrouperStored) {
            tasks.write(JOB_RECORD, JOB_RECORD_VERSION, settings.grouper.getBytes(UTF_8));
            isGrouperStored = true;
        }
    }

    /**
     * A starting container asks once for its offsets and again for its state. An active one keeps
     * getting its first answer, or a late write by the container that it replaces could pair old
     * offsets with newer state. A standby polls, so it reads the store each time.
     */
    @Override
    public Checkpoint readLastCheckpoint(TaskName task) {
        return attempt(
                "Reading the checkpoint of " + task,
                lifetime.readLock(),
                () -> {
                    String name = admit(task);
                    if (!settings.keepsFirstRead) {
                        return read(name);
                    }
                    if (!firstReads.containsKey(task)) {
                        firstReads.putIfAbsent(task, Optional.ofNullable(read(name)));
                    }
                    return firstReads.get(task).orElse(null);
                });
    }

    private Checkpoint read(String task) throws IOException {
        Map<Short, Tasks.Stored> versions = new HashMap<>();
        for (short version : settings.readVersions) {
            versions.put(version, tasks.read(task, version));
        }
        Short chosen = settings.chooseVersion(versions, stored -> stored.timeMs);
        return chosen == null ? null : Serde.fromBytes(chosen, versions.get(chosen).data);
    }
}
