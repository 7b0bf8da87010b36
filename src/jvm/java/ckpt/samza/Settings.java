package ckpt.samza;

import static java.nio.charset.StandardCharsets.UTF_8;

import ckpt.binding.ObjectStore;
import ckpt.binding.Tasks;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.ToLongFunction;
import org.apache.samza.config.ApplicationConfig;
import org.apache.samza.config.Config;
import org.apache.samza.config.ConfigException;
import org.apache.samza.config.JobConfig;
import org.apache.samza.config.TaskConfig;

/** The checkpoint settings in a Samza job's configuration. */
final class Settings {
    private static final String PREFIX = "ckpt.";

    final List<Short> readVersions;
    final long maxAgeMs;
    final boolean keepsFirstRead;
    final String grouper;
    final boolean validatesGrouper;

    private final Map<String, String> options = new HashMap<>();
    private final String url;
    private final String folder;

    Settings(Config config) {
        JobConfig job = new JobConfig(config);
        TaskConfig task = new TaskConfig(config);
        ApplicationConfig application = new ApplicationConfig(config);

        readVersions = task.getCheckpointReadVersions();
        maxAgeMs = task.getLiveCheckpointMaxAgeMillis();
        keepsFirstRead = task.getCheckpointManagerConsumerStopAfterFirstRead();
        grouper = job.getSystemStreamPartitionGrouperFactory();
        validatesGrouper = job.failOnCheckpointValidation();
        if (!readVersions.stream().allMatch(Serde::knows)) {
            throw new ConfigException(
                    TaskConfig.CHECKPOINT_READ_VERSIONS + " may hold 1 and 2 only");
        }

        // Samza keeps the values of keys that start with "sensitive." out of its logs.
        options.putAll(config.subset(PREFIX));
        options.putAll(config.subset(Config.SENSITIVE_PREFIX + PREFIX));
        String base = options.remove("url");
        if (base == null || base.isEmpty()) {
            throw new ConfigException(
                    "set ckpt.url to the folder for checkpoints, such as s3://bucket/samza");
        }
        String name = job.getName().orElseThrow(() -> new ConfigException("set job.name"));
        url = base.replaceAll("/+$", "") + "/" + segment(name);

        // As with Kafka's topics, each run of a batch job has checkpoints of its own.
        boolean isBatch = application.getAppMode() == ApplicationConfig.ApplicationMode.BATCH;
        String run = isBatch ? application.getRunId() : null;
        folder = segment(job.getJobId()) + (run == null ? "" : "+" + segment(run));
    }

    /**
     * Escapes `name` as one path segment. Different names stay different, and none is "." or "..".
     */
    private static String segment(String name) {
        StringBuilder segment = new StringBuilder();
        for (byte each : name.getBytes(UTF_8)) {
            boolean isPlain =
                    each > 0
                            && (Character.isLetterOrDigit(each)
                                    || each == '-'
                                    || each == '_'
                                    || (each == '.' && segment.length() > 0));
            segment.append(isPlain ? String.valueOf((char) each) : String.format("%%%02X", each));
        }
        return segment.toString();
    }

    /**
     * The version that the job reads, or null: the first of `readVersions` that is stored, unless a
     * later one is newer by more than `maxAgeMs`.
     */
    <T> Short chooseVersion(Map<Short, T> stored, ToLongFunction<T> timeMs) {
        Short best = null;
        long bestMs = 0;
        for (Short version : readVersions) {
            T each = stored.get(version);
            if (each != null && (best == null || timeMs.applyAsLong(each) - bestMs > maxAgeMs)) {
                best = version;
                bestMs = timeMs.applyAsLong(each);
            }
        }
        return best;
    }

    /** Refuses a changed grouper: it names tasks differently, so none would find its checkpoint. */
    void checkGrouper(String stored) throws IOException {
        if (validatesGrouper && !grouper.equals(stored)) {
            throw new IOException(
                    "the checkpoints are of the grouper "
                            + stored
                            + ", not "
                            + grouper
                            + "; to go on, set job.checkpoint.validation.enabled=false");
        }
    }

    String jobUrl() {
        return url + "/" + folder;
    }

    ObjectStore objects() throws IOException {
        return ObjectStore.of(url, options);
    }

    Tasks open() throws IOException {
        return new Tasks(url, folder, options);
    }
}
