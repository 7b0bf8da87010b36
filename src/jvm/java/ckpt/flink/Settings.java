package ckpt.flink;

import ckpt.binding.NativeCode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ConfigurationUtils;
import org.apache.flink.configuration.HeartbeatManagerOptions;
import org.apache.flink.configuration.IllegalConfigurationException;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.core.fs.LimitedConnectionsFileSystem.ConnectionLimitingSettings;
import org.apache.flink.util.TimeUtils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Flink's configuration, as the plugin's options. docs/flink.md has the table. */
final class Settings {
    private static final Logger LOG = LoggerFactory.getLogger(Settings.class);
    private static final String OWN_PREFIX = "ckpt.";
    private static final long MIB = 1 << 20;

    /** An entropy marker with one of these characters would be altered in a path. */
    private static final Pattern UNFIT_IN_ENTROPY_KEY =
            Pattern.compile("[~#@*+%{}<>\\[\\]|\"\\\\]");

    final Map<String, String> options = new LinkedHashMap<>();
    final String entropyKey;
    final int entropyLength;
    final boolean copiesInBulk;
    final long heartbeatMs;
    final Identity identity;
    private final Keys keys;

    Settings(Configuration configuration, String scheme, String bucket) throws IOException {
        Map<String, String> all = configuration.toMap();
        keys = new Keys(all, scheme, bucket);

        Integer length = keys.take(Settings::positive, "entropy.length");
        entropyLength = length == null ? 4 : length;
        entropyKey = keys.take(Settings::entropyKey, "entropy.key");
        copiesInBulk = keys.flag(true, "bulk-copy.enabled");
        heartbeatMs = configuration.get(HeartbeatManagerOptions.HEARTBEAT_TIMEOUT).toMillis();

        String[] temporaryFolders = ConfigurationUtils.parseTempDirectories(configuration);
        NativeCode.offerFolders(temporaryFolders);
        options.put("spill_dir", temporaryFolders[0]);
        takeRoute();
        takeTuning();
        Security.take(keys, options);
        for (String name : keys.untaken(true)) {
            LOG.warn("ckpt ignores {}", name);
        }
        all.forEach(
                (name, value) -> {
                    if (name.startsWith(OWN_PREFIX)) {
                        options.put(name.substring(OWN_PREFIX.length()), value);
                    }
                });
        Files.createDirectories(Paths.get(options.get("spill_dir")));
        TrustStore.addTo(options);
        identity = new Identity(scheme, bucket, all, keys, options);
    }

    /**
     * With a limit on streams, Flink wraps the file system and hides its recoverable writer. Sinks
     * then fail, and `_metadata` loses its conditional commit, so that the loser of a race deletes
     * the winner's.
     */
    static void refuseLimits(Configuration configuration, String scheme) {
        if (ConnectionLimitingSettings.fromConfig(configuration, scheme) == null) {
            return;
        }
        String names =
                configuration.keySet().stream()
                        .filter(name -> name.startsWith("fs." + scheme + ".limit."))
                        .sorted()
                        .collect(Collectors.joining(", "));
        throw new IllegalConfigurationException(
                "ckpt cannot commit checkpoints safely behind Flink's limit on streams. Remove "
                        + names
                        + ", and set ckpt.max_connections instead.");
    }

    private void put(String option, String value) {
        if (value != null) {
            options.put(option, value);
        }
    }

    private void takeRoute() throws IOException {
        String endpoint = keys.text("endpoint");
        boolean usesTls = keys.flag(true, "ssl.enabled", "connection.ssl.enabled");
        put(
                "endpoint",
                endpoint == null || usesTls || endpoint.contains("://")
                        ? endpoint
                        : "http://" + endpoint);
        put("region", keys.text("region", "endpoint.region"));
        put(
                "addressing",
                keys.take(
                        value -> Keys.parseFlag(value) ? "path" : "virtual",
                        "path-style-access",
                        "path.style.access"));
        put("requester_pays", keys.text("requester-pays.enabled", "requester.pays.enabled"));
        put(
                "storage_class",
                keys.take(
                        value -> value.toUpperCase(Locale.ROOT),
                        "storage-class",
                        "create.storage.class"));
        // With no region set, the plugin takes the instance's anyway.
        keys.text("pin-client-to-current-region");
    }

    private void takeTuning() throws IOException {
        // A bare number is Hadoop's read time-out; with a unit, the native connect time-out.
        String either = "connection.timeout";
        String timeout = keys.text(either);
        put(
                timeout != null && timeout.matches("\\d+") ? "stall_timeout" : "connect_timeout",
                keys.take(Settings::timeout, either));

        put(
                "connect_timeout",
                keys.take(Settings::timeout, "connect-timeout", "connection.establish.timeout"));
        put("stall_timeout", keys.take(Settings::timeout, "socket-timeout", "socket.timeout"));
        put("timeout", keys.take(Settings::timeout, "max-retry-time"));
        put(
                "max_connections",
                keys.take(
                        value -> "" + Math.min(positive(value), 1024),
                        "max-connections",
                        "connection.max",
                        "connection.maximum"));
        put(
                "part_size",
                keys.take(
                        Settings::partSize,
                        "multipart.min-part-size",
                        "multipart.size",
                        "upload.min.part.size"));
        put(
                "spill_dir",
                keys.take(value -> value.split(",")[0], "staging-directory", "buffer.dir"));
    }

    private static int positive(String value) {
        if (!value.matches("0*[1-9]\\d{0,8}")) {
            throw new IllegalArgumentException("it must be a positive number");
        }
        return Integer.parseInt(value);
    }

    private static String entropyKey(String value) {
        if (UNFIT_IN_ENTROPY_KEY.matcher(value).find()) {
            throw new IllegalArgumentException("it has a character that a path cannot");
        }
        return value;
    }

    /** To the AWS SDK, zero means for ever. */
    private static String timeout(String value) {
        long ms = TimeUtils.parseDuration(value).toMillis();
        return ms == 0 || ms > 3_600_000 ? "1h" : ms + "ms";
    }

    private static String partSize(String value) {
        long mib = (MemorySize.parseBytes(value) + MIB - 1) / MIB;
        return Math.max(5, Math.min(mib, 1024)) + "MiB";
    }
}
