package samza;

import common.Puppet;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.util.HashMap;
import java.util.Map;
import java.util.StringJoiner;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import javax.management.JMException;
import javax.management.MBeanServer;
import javax.management.ObjectName;
import org.apache.samza.Partition;
import org.apache.samza.application.ApplicationUtil;
import org.apache.samza.checkpoint.Checkpoint;
import org.apache.samza.checkpoint.CheckpointId;
import org.apache.samza.checkpoint.CheckpointManager;
import org.apache.samza.checkpoint.CheckpointV1;
import org.apache.samza.checkpoint.CheckpointV2;
import org.apache.samza.config.Config;
import org.apache.samza.config.MapConfig;
import org.apache.samza.config.TaskConfig;
import org.apache.samza.container.TaskName;
import org.apache.samza.metrics.Counter;
import org.apache.samza.metrics.MetricsRegistryMap;
import org.apache.samza.runtime.LocalApplicationRunner;
import org.apache.samza.system.IncomingMessageEnvelope;
import org.apache.samza.system.SystemStreamPartition;
import org.apache.samza.task.MessageCollector;
import org.apache.samza.task.StreamTask;
import org.apache.samza.task.TaskCoordinator;

/** Runs a job, or drives checkpoint managers, which have names, call by call. */
public final class SamzaHost {
    private final Map<String, CheckpointManager> managers = new ConcurrentHashMap<>();
    private final Map<String, MetricsRegistryMap> registries = new ConcurrentHashMap<>();

    /** Reports each line of its input, and commits when one says so. */
    public static final class Echo implements StreamTask {
        @Override
        public void process(
                IncomingMessageEnvelope envelope,
                MessageCollector collector,
                TaskCoordinator coordinator) {
            Puppet.event("line " + envelope.getMessage());
            if (envelope.getMessage().toString().endsWith("commit")) {
                coordinator.commit(TaskCoordinator.RequestScope.CURRENT_TASK);
            }
        }
    }

    public static void main(String[] arguments) throws IOException {
        Puppet.serve(new SamzaHost());
    }

    public void runJob(String... settings) {
        Config config = new MapConfig(Puppet.pairs(settings));
        new LocalApplicationRunner(ApplicationUtil.fromConfig(config), config).run();
    }

    /** What Samza's JMX reporter publishes for a counter. */
    public long reported(String counter) throws JMException {
        MBeanServer server = ManagementFactory.getPlatformMBeanServer();
        long total = 0;
        for (ObjectName bean : server.queryNames(new ObjectName("ckpt:*,name=" + counter), null)) {
            total += (Long) server.getAttribute(bean, "Count");
        }
        return total;
    }

    public void newManager(String... settings) {
        Config config = new MapConfig(Puppet.pairs(settings));
        MetricsRegistryMap registry =
                config.containsKey("registry")
                        ? registries.computeIfAbsent(
                                config.get("registry"), name -> new MetricsRegistryMap())
                        : null;
        managers.put(
                config.get("manager"), new TaskConfig(config).getCheckpointManager(registry).get());
    }

    /** A registry's counters, as JSON. */
    public String counters(String registry) {
        StringJoiner json = new StringJoiner(", ", "{", "}");
        registries
                .get(registry)
                .getGroup("ckpt")
                .forEach(
                        (name, metric) ->
                                json.add('"' + name + "\": " + ((Counter) metric).getCount()));
        return json.toString();
    }

    public void createResources(String manager) {
        managers.get(manager).createResources();
    }

    public void register(String manager, String task) {
        managers.get(manager).register(new TaskName(task));
    }

    public void start(String manager) {
        managers.get(manager).start();
    }

    public void stop(String manager) {
        managers.get(manager).stop();
    }

    public void clear(String manager) {
        managers.get(manager).clearCheckpoints();
    }

    /** With a dot and a key bucket, which Samza's own serdes lose. Only V1 allows a null offset. */
    private static Checkpoint sample(short version, String offset) {
        Map<SystemStreamPartition, String> offsets = new HashMap<>();
        offsets.put(new SystemStreamPartition("kafka", "orders.5", new Partition(7)), offset);
        offsets.put(new SystemStreamPartition("käfka", "a/b 🚀", new Partition(0), 3), "");
        offsets.put(
                new SystemStreamPartition("files", "unread", new Partition(1)),
                version == 1 ? null : "0");
        Map<String, Map<String, String>> markers =
                new TreeMap<>(
                        Map.of("blob", Map.of("store", "x".repeat(70_000)), "none", Map.of()));
        return version == 1
                ? new CheckpointV1(offsets)
                : new CheckpointV2(CheckpointId.deserialize("1700000000000-42"), offsets, markers);
    }

    /** It returns in a later millisecond than the write's, so that the next write is newer. */
    public void write(String manager, String task, String version, String offset) {
        managers.get(manager)
                .writeCheckpoint(new TaskName(task), sample(Short.parseShort(version), offset));
        for (long now = System.currentTimeMillis(); now == System.currentTimeMillis(); ) {
            Thread.onSpinWait();
        }
    }

    /** Gives the version and the offset of the sample that is stored. */
    public String read(String manager, String task) {
        Checkpoint found = managers.get(manager).readLastCheckpoint(new TaskName(task));
        if (found == null) {
            return "none";
        }
        String offset =
                found.getOffsets()
                        .get(new SystemStreamPartition("kafka", "orders.5", new Partition(7)));
        if (!found.equals(sample(found.getVersion(), offset))) {
            throw new AssertionError("not what was written: " + found);
        }
        return "v" + found.getVersion() + " " + offset;
    }
}
