package ckpt.samza;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.util.Collections;
import java.util.HashMap;
import java.util.Iterator;
import java.util.Map;
import java.util.TreeMap;
import org.apache.samza.Partition;
import org.apache.samza.checkpoint.Checkpoint;
import org.apache.samza.checkpoint.CheckpointManager;
import org.apache.samza.checkpoint.CheckpointV1;
import org.apache.samza.checkpoint.CheckpointV2;
import org.apache.samza.config.Config;
import org.apache.samza.config.ConfigException;
import org.apache.samza.config.JobConfig;
import org.apache.samza.config.MapConfig;
import org.apache.samza.config.SystemConfig;
import org.apache.samza.config.TaskConfig;
import org.apache.samza.execution.StreamManager;
import org.apache.samza.system.IncomingMessageEnvelope;
import org.apache.samza.system.SystemAdmin;
import org.apache.samza.system.SystemConsumer;
import org.apache.samza.system.SystemFactory;
import org.apache.samza.system.SystemStreamMetadata.SystemStreamPartitionMetadata;
import org.apache.samza.system.SystemStreamPartition;
import org.apache.samza.system.SystemStreamPartitionIterator;
import org.apache.samza.util.NoOpMetricsRegistry;
import org.apache.samza.util.ReflectionUtil;

/** The topic of Kafka's checkpoint manager, as one end of a migration. */
final class KafkaSide implements Side {
    private static final String MANAGER_FACTORY =
            "org.apache.samza.checkpoint.kafka.KafkaCheckpointManagerFactory";
    private static final String SYSTEM_KEY = "task.checkpoint.system";
    private static final String LABEL = "ckpt-migration";
    private static final ObjectMapper JSON = new ObjectMapper();

    private final Settings settings;
    private final Config config;
    private final SystemStreamPartition topic;
    private final SystemFactory systemFactory;

    KafkaSide(Config original, Settings settings) {
        JobConfig job = new JobConfig(original);
        String system = original.get(SYSTEM_KEY, job.getDefaultSystem().orElse(null));
        if (system == null) {
            throw new ConfigException("set " + SYSTEM_KEY + " to the system that is Kafka");
        }
        String factory = new SystemConfig(original).getSystemFactory(system).orElse(null);
        if (factory == null) {
            throw new ConfigException("set systems." + system + ".samza.factory");
        }
        String name =
                String.format(
                        "__samza_checkpoint_ver_1_for_%s_%s",
                        job.getName().get().replace('_', '-'), job.getJobId().replace('_', '-'));

        Map<String, String> changed = new HashMap<>(original);
        changed.put(TaskConfig.CHECKPOINT_MANAGER_FACTORY, MANAGER_FACTORY);
        // Otherwise a manager that only writes never stops its consumer.
        changed.put(TaskConfig.INTERNAL_CHECKPOINT_MANAGER_CONSUMER_STOP_AFTER_FIRST_READ, "false");
        // A topic that the broker made for a reader would not be compacted.
        changed.put("systems." + system + ".consumer.allow.auto.create.topics", "false");

        this.settings = settings;
        config = new MapConfig(changed);
        topic =
                new SystemStreamPartition(
                        system,
                        StreamManager.createUniqueNameForBatch(name, original),
                        new Partition(0));
        systemFactory = ReflectionUtil.getObj(factory, SystemFactory.class);
    }

    @Override
    public CheckpointManager newManager() {
        return new TaskConfig(config).getCheckpointManager(new NoOpMetricsRegistry()).get();
    }

    @Override
    public Map<String, Map<Short, Saved>> readAll() throws IOException {
        Map<String, Map<Short, Saved>> all = new TreeMap<>();
        for (Map.Entry<String, Map<Short, IncomingMessageEnvelope>> task :
                lastRecords().entrySet()) {
            for (Map.Entry<Short, IncomingMessageEnvelope> last : task.getValue().entrySet()) {
                IncomingMessageEnvelope record = last.getValue();
                if (record.getMessage() == null) {
                    continue; // A tombstone.
                }
                Checkpoint checkpoint =
                        KafkaSerde.fromBytes(last.getKey(), (byte[]) record.getMessage());
                if (checkpoint == null) {
                    throw damaged("checkpoint", record);
                }
                all.computeIfAbsent(task.getKey(), name -> new TreeMap<>())
                        .put(last.getKey(), new Saved(checkpoint, record.getEventTime()));
            }
        }
        return all;
    }

    private SystemStreamPartitionMetadata bounds() {
        SystemAdmin admin = systemFactory.getAdmin(topic.getSystem(), config, LABEL);
        admin.start();
        try {
            return admin.getSystemStreamMetadata(Collections.singleton(topic.getStream()))
                    .get(topic.getStream())
                    .getSystemStreamPartitionMetadata()
                    .get(topic.getPartition());
        } finally {
            admin.stop();
        }
    }

    private Map<String, Map<Short, IncomingMessageEnvelope>> lastRecords() throws IOException {
        Map<String, Map<Short, IncomingMessageEnvelope>> last = new HashMap<>();
        SystemStreamPartitionMetadata bounds = bounds();
        long next = Long.parseLong(bounds.getOldestOffset());
        SystemConsumer consumer =
                systemFactory.getConsumer(
                        topic.getSystem(), config, new NoOpMetricsRegistry(), LABEL);
        try {
            consumer.register(topic, bounds.getOldestOffset());
            consumer.start();
            Iterator<IncomingMessageEnvelope> records =
                    new SystemStreamPartitionIterator(consumer, topic);
            while (records.hasNext()) {
                IncomingMessageEnvelope record = records.next();
                keep(record, last);
                next = Long.parseLong(record.getOffset()) + 1;
            }
        } finally {
            consumer.stop();
        }
        if (next < Long.parseLong(bounds.getUpcomingOffset())) {
            throw new IOException("the consumer stopped short, at offset " + next);
        }
        return last;
    }

    /** Skips and refuses the same keys as Kafka's manager. */
    private void keep(
            IncomingMessageEnvelope record, Map<String, Map<Short, IncomingMessageEnvelope>> last)
            throws IOException {
        JsonNode key = keyOf(record);
        String type = key.path("type").textValue();
        String task = key.path("taskName").textValue();
        String grouper = key.path("systemstreampartition-grouper-factory").textValue();
        if (type == null || task == null || grouper == null) {
            if (settings.validatesGrouper) {
                throw damaged("key", record);
            }
            return;
        }
        settings.checkGrouper(grouper);
        if (type.equals("checkpoint") || type.equals("checkpoint-v2")) {
            short version =
                    type.equals("checkpoint")
                            ? CheckpointV1.CHECKPOINT_VERSION
                            : CheckpointV2.CHECKPOINT_VERSION;
            last.computeIfAbsent(task, name -> new HashMap<>()).put(version, record);
        }
    }

    /** Empty if it is not JSON. */
    private static JsonNode keyOf(IncomingMessageEnvelope record) {
        byte[] bytes = (byte[]) record.getKey();
        try {
            return bytes == null ? JSON.createObjectNode() : JSON.readTree(bytes);
        } catch (IOException e) {
            return JSON.createObjectNode();
        }
    }

    private static IOException damaged(String part, IncomingMessageEnvelope record) {
        return new IOException("the " + part + " at offset " + record.getOffset() + " is damaged");
    }

    @Override
    public boolean canHold(Checkpoint checkpoint, boolean isReadByJob) {
        return KafkaSerde.storesWhole(checkpoint)
                && !(isReadByJob && KafkaSerde.isMisreadBySamza(checkpoint));
    }

    @Override
    public String toString() {
        return "the topic " + topic.getStream();
    }
}
