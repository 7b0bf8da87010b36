package ckpt.samza;

import java.io.IOException;
import java.io.PrintStream;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;
import org.apache.samza.SamzaException;
import org.apache.samza.checkpoint.Checkpoint;
import org.apache.samza.checkpoint.CheckpointManager;
import org.apache.samza.checkpoint.CheckpointV2;
import org.apache.samza.container.TaskName;

/** Copies a stopped job's checkpoints from one side to the other. It never changes the source. */
final class Migration {
    private final Settings settings;
    private final Side source;
    private final Side target;
    private final PrintStream out;

    Migration(Settings settings, Side source, Side target, PrintStream out) {
        this.settings = settings;
        this.source = source;
        this.target = target;
        this.out = out;
    }

    void run(boolean overwrites) throws IOException {
        Map<String, Map<Short, Saved>> found = read(source);
        if (found.isEmpty()) {
            throw new IOException(source + " holds no checkpoint; check the job's name and id");
        }
        Map<String, List<Checkpoint>> plan = new TreeMap<>();
        for (String task : found.keySet()) {
            plan.put(task, select(task, found.get(task)));
        }
        target.newManager().createResources();
        checkTarget(found, read(target), overwrites);

        withManager(
                plan.keySet(),
                manager ->
                        plan.forEach(
                                (task, checkpoints) -> {
                                    for (Checkpoint checkpoint : checkpoints) {
                                        manager.writeCheckpoint(new TaskName(task), checkpoint);
                                    }
                                }));

        checkStored(plan);
        checkWhatTheJobReads(found);
        if (!withoutTimes(read(source)).equals(withoutTimes(found))) {
            throw new IOException(
                    source + " changed meanwhile; stop the job, and repeat this with --overwrite");
        }
        out.printf(
                "Copied and read back %d checkpoints of %d tasks, from %s to %s.%n",
                plan.values().stream().mapToInt(List::size).sum(), plan.size(), source, target);
    }

    private static Map<String, Map<Short, Saved>> read(Side side) throws IOException {
        try {
            return side.readAll();
        } catch (IOException | RuntimeException e) {
            throw new IOException("cannot read " + side, e);
        }
    }

    private Checkpoint readByJob(Map<Short, Saved> versions) {
        Short chosen = settings.chooseVersion(versions, saved -> saved.timeMs);
        return chosen == null ? null : versions.get(chosen).checkpoint;
    }

    /**
     * The checkpoints to copy, oldest first. A copy has a new time, so a stale version that the job
     * passes over would look live to it, and must stay behind.
     */
    private List<Checkpoint> select(String task, Map<Short, Saved> versions) throws IOException {
        List<Saved> byAge = new ArrayList<>(versions.values());
        byAge.sort(Comparator.comparingLong(saved -> saved.timeMs));
        long newestMs = newestMs(byAge);
        List<Checkpoint> selected = new ArrayList<>();
        for (Saved saved : byAge) {
            Checkpoint checkpoint = saved.checkpoint;
            boolean isRead = checkpoint == readByJob(versions);
            if (!isRead && newestMs - saved.timeMs > settings.maxAgeMs) {
                out.println("Stale, so not copied: " + describe(task, saved));
            } else if (target.canHold(checkpoint, isRead)) {
                selected.add(checkpoint);
            } else {
                throw new IOException(
                        "Kafka's manager would misread "
                                + describe(task, saved)
                                + ": it loses key buckets, and in version 2 it splits a stream's"
                                + " name at dots. Nothing was written");
            }
        }
        return selected;
    }

    private void checkTarget(
            Map<String, Map<Short, Saved>> found,
            Map<String, Map<Short, Saved>> present,
            boolean overwrites)
            throws IOException {
        List<Saved> everything = new ArrayList<>();
        found.values().forEach(versions -> everything.addAll(versions.values()));
        long jobMs = newestMs(everything);
        int newer = 0;
        for (String task : present.keySet()) {
            Map<Short, Saved> ours = found.getOrDefault(task, Collections.emptyMap());
            long taskMs = ours.isEmpty() ? jobMs : newestMs(ours.values());
            for (Saved theirs : present.get(task).values()) {
                Saved rival = ours.get(theirs.checkpoint.getVersion());
                if (rival == null ? theirs.timeMs >= taskMs : isNewer(theirs, rival)) {
                    out.println("Newer in the target: " + describe(task, theirs));
                    newer++;
                } else if (rival == null) {
                    out.println("Only in the target: " + describe(task, theirs));
                }
            }
        }
        if (newer > 0 && !overwrites) {
            throw new IOException(
                    target
                            + " holds newer checkpoints, so nothing was written;"
                            + " to take the job back to the older ones, add --overwrite");
        }
    }

    /** The id tells when a checkpoint was taken even after a copy, or under another clock. */
    private static boolean isNewer(Saved one, Saved other) {
        if (one.checkpoint.equals(other.checkpoint)) {
            return false;
        }
        return one.timeMs >= other.timeMs
                || (one.checkpoint instanceof CheckpointV2
                        && ((CheckpointV2) one.checkpoint)
                                        .getCheckpointId()
                                        .compareTo(
                                                ((CheckpointV2) other.checkpoint).getCheckpointId())
                                > 0);
    }

    private void checkStored(Map<String, List<Checkpoint>> plan) throws IOException {
        Map<String, Map<Short, Checkpoint>> stored = withoutTimes(read(target));
        for (String task : plan.keySet()) {
            if (!stored.containsKey(task)
                    || !stored.get(task).values().containsAll(plan.get(task))) {
                throw new IOException(
                        target
                                + " does not hold what was written for "
                                + quote(task)
                                + "; is the job running?");
            }
        }
    }

    private void checkWhatTheJobReads(Map<String, Map<Short, Saved>> found) {
        withManager(
                found.keySet(),
                manager -> {
                    for (String task : found.keySet()) {
                        Checkpoint read = manager.readLastCheckpoint(new TaskName(task));
                        if (!Objects.equals(read, readByJob(found.get(task)))) {
                            throw new SamzaException(
                                    "the job would read an earlier checkpoint of "
                                            + quote(task)
                                            + " from "
                                            + target
                                            + "; list only the copied version in"
                                            + " task.checkpoint.read.versions");
                        }
                    }
                });
    }

    private void withManager(Set<String> tasks, Consumer<CheckpointManager> action) {
        CheckpointManager manager = target.newManager();
        tasks.forEach(task -> manager.register(new TaskName(task)));
        manager.start();
        try {
            action.accept(manager);
        } finally {
            manager.stop();
        }
    }

    private static long newestMs(Collection<Saved> checkpoints) {
        return checkpoints.stream().mapToLong(saved -> saved.timeMs).max().getAsLong();
    }

    private static Map<String, Map<Short, Checkpoint>> withoutTimes(
            Map<String, Map<Short, Saved>> all) {
        Map<String, Map<Short, Checkpoint>> bare = new HashMap<>();
        for (String task : all.keySet()) {
            bare.put(task, new HashMap<>());
            all.get(task)
                    .forEach((version, saved) -> bare.get(task).put(version, saved.checkpoint));
        }
        return bare;
    }

    private static String describe(String task, Saved saved) {
        return "version "
                + saved.checkpoint.getVersion()
                + " of "
                + quote(task)
                + ", written at "
                + Instant.ofEpochMilli(saved.timeMs);
    }

    private static String quote(String task) {
        return "'" + Migrate.printable(task) + "'";
    }
}
