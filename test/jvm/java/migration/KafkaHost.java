package migration;

import static java.nio.charset.StandardCharsets.UTF_8;

import common.Puppet;
import java.io.IOException;
import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import java.util.TreeMap;
import java.util.function.Function;
import org.apache.samza.Partition;
import org.apache.samza.application.ApplicationUtil;
import org.apache.samza.checkpoint.Checkpoint;
import org.apache.samza.checkpoint.CheckpointId;
import org.apache.samza.checkpoint.CheckpointManager;
import org.apache.samza.checkpoint.CheckpointV1;
import org.apache.samza.checkpoint.CheckpointV2;
import org.apache.samza.config.Config;
import org.apache.samza.config.SystemConfig;
import org.apache.samza.config.TaskConfig;
import org.apache.samza.container.TaskName;
import org.apache.samza.context.Context;
import org.apache.samza.execution.JobPlanner;
import org.apache.samza.runtime.LocalApplicationRunner;
import org.apache.samza.storage.kv.KeyValueStore;
import org.apache.samza.system.IncomingMessageEnvelope;
import org.apache.samza.system.OutgoingMessageEnvelope;
import org.apache.samza.system.StreamSpec;
import org.apache.samza.system.SystemAdmin;
import org.apache.samza.system.SystemFactory;
import org.apache.samza.system.SystemProducer;
import org.apache.samza.system.SystemStream;
import org.apache.samza.system.SystemStreamPartition;
import org.apache.samza.task.InitableTask;
import org.apache.samza.task.MessageCollector;
import org.apache.samza.task.StreamTask;
import org.apache.samza.task.TaskCoordinator;
import org.apache.samza.util.NoOpMetricsRegistry;

/** Runs a job on Kafka, or calls checkpoint managers. Each call names a configuration file. */
public final class KafkaHost {
    private static final String SYSTEM = "kafka";

    /** Reports all that its store has gathered. A message can ask it to commit. */
    public static final class Gather implements StreamTask, InitableTask {
        private KeyValueStore<String, String> store;

        @Override
        @SuppressWarnings("unchecked")
        public void init(Context context) {
            store = (KeyValueStore<String, String>) context.getTaskContext().getStore("seen");
        }

        @Override
        public void process(
                IncomingMessageEnvelope envelope,
                MessageCollector collector,
                TaskCoordinator coordinator) {
            String message = new String((byte[]) envelope.getMessage(), UTF_8);
            String before = store.get("all");
            store.put("all", (before == null ? "" : before) + message);
            store.flush();
            Puppet.event(
                    "partition "
                            + envelope.getSystemStreamPartition().getPartition().getPartitionId()
                            + " "
                            + store.get("all"));
            if (message.endsWith("!")) {
                coordinator.commit(TaskCoordinator.RequestScope.CURRENT_TASK);
            }
        }
    }

    public static void main(String[] arguments) throws IOException {
        Puppet.serve(new KafkaHost());
    }

    private static Config load(String file) throws IOException {
        Properties properties = new Properties();
        try (Reader reader = Files.newBufferedReader(Path.of(file))) {
            properties.load(reader);
        }
        Map<String, String> settings = new HashMap<>();
        properties.forEach((key, value) -> settings.put((String) key, (String) value));
        return JobPlanner.generateSingleJobConfig(settings);
    }

    private static SystemFactory kafka(Config config) {
        return new SystemConfig(config).getSystemFactories().get(SYSTEM);
    }

    public void runJob(String file) throws IOException {
        Config config = load(file);
        new LocalApplicationRunner(ApplicationUtil.fromConfig(config), config).run();
    }

    /** False if it was there already. */
    public boolean createTopic(String file, String topic, String partitions) throws IOException {
        Config config = load(file);
        SystemAdmin admin = kafka(config).getAdmin(SYSTEM, config, "test");
        admin.start();
        try {
            return admin.createStream(
                    new StreamSpec("topic", topic, SYSTEM, Integer.parseInt(partitions)));
        } finally {
            admin.stop();
        }
    }

    public void produce(String file, String topic, String partition, String key, String message)
            throws IOException {
        Config config = load(file);
        SystemProducer producer =
                kafka(config).getProducer(SYSTEM, config, new NoOpMetricsRegistry(), "test");
        producer.register("test");
        producer.start();
        producer.send(
                "test",
                new OutgoingMessageEnvelope(
                        new SystemStream(SYSTEM, topic),
                        Integer.valueOf(partition),
                        key.getBytes(UTF_8),
                        message.getBytes(UTF_8)));
        producer.flush("test");
        producer.stop();
    }

    private static <T> T withManager(
            Config config, String task, Function<CheckpointManager, T> use) {
        CheckpointManager manager = new TaskConfig(config).getCheckpointManager(null).get();
        manager.register(new TaskName(task));
        manager.start();
        try {
            return use.apply(manager);
        } finally {
            // Kafka's manager stops its consumer at the first read.
            manager.readLastCheckpoint(new TaskName(task));
            manager.stop();
        }
    }

    public void createResources(String file) throws IOException {
        new TaskConfig(load(file)).getCheckpointManager(null).get().createResources();
    }

    /** Every part of the checkpoint depends on `number`. The configuration can vary its input. */
    public void write(String file, String task, String version, String number) throws IOException {
        Config config = load(file);
        Map<SystemStreamPartition, String> offsets = new HashMap<>();
        String stream = config.get("test.stream", "orders");
        int bucket = config.getInt("test.bucket", -1);
        offsets.put(new SystemStreamPartition(SYSTEM, stream, new Partition(7), bucket), number);
        String id = "17000000000" + number + "-42";
        Checkpoint checkpoint;
        if (version.equals("1")) {
            offsets.put(new SystemStreamPartition(SYSTEM, "log", new Partition(7)), id + ":9");
            offsets.put(new SystemStreamPartition(SYSTEM, "unread", new Partition(0)), null);
            checkpoint = new CheckpointV1(offsets);
        } else {
            Map<String, Map<String, String>> markers =
                    Map.of("blob", Map.of("störe", "{\"at\":" + number + "}"), "none", Map.of());
            checkpoint = new CheckpointV2(CheckpointId.deserialize(id), offsets, markers);
        }
        withManager(
                config,
                task,
                manager -> {
                    manager.writeCheckpoint(new TaskName(task), checkpoint);
                    return null;
                });
    }

    /** All of the checkpoint, as text. */
    public String read(String file, String task) throws IOException {
        Checkpoint found =
                withManager(
                        load(file),
                        task,
                        manager -> manager.readLastCheckpoint(new TaskName(task)));
        if (found == null) {
            return "none";
        }
        Map<String, Object> parts = new TreeMap<>();
        found.getOffsets().forEach((input, offset) -> parts.put(input.toString(), offset));
        if (found instanceof CheckpointV2) {
            CheckpointV2 second = (CheckpointV2) found;
            parts.put("id", second.getCheckpointId().serialize());
            second.getStateCheckpointMarkers()
                    .forEach((backend, stores) -> parts.put(backend, new TreeMap<>(stores)));
        }
        return "v" + found.getVersion() + " " + parts;
    }
}
