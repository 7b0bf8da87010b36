package ckpt.flink;

import java.io.IOException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Function;

/** The S3 settings in Flink's configuration that apply to one bucket, indexed by suffix. */
final class Keys {
    private static final String[] PREFIXES = {"presto.hive.s3.", "presto.s3.", "s3."};

    /** flink-s3-fs-hadoop serves s3a:// and s3://, but never s3p://. */
    private static final String[] HADOOP_PREFIXES = {"fs.s3a.", "s3a."};

    private static final String BUCKET = "bucket.";

    private static final class Key {
        final String name;
        final String value;
        final int rank;

        Key(String name, String value, int rank) {
            this.name = name;
            this.value = value;
            this.rank = rank;
        }
    }

    private final Map<String, Key> bySuffix = new HashMap<>();
    private final Set<String> taken = new HashSet<>();
    private int rank;

    Keys(Map<String, String> all, String scheme, String bucket) {
        for (String scope : new String[] {"", BUCKET + bucket + "."}) {
            if (!scheme.equals("s3p")) {
                add(all, HADOOP_PREFIXES, scope);
            }
            add(all, PREFIXES, scope);
        }
        // Flink's native file system reads this one key under a prefix of its own.
        String provider = "aws.credentials.provider";
        if (all.containsKey("fs.s3." + provider)) {
            bySuffix.putIfAbsent(
                    provider, new Key("fs.s3." + provider, all.get("fs.s3." + provider), 0));
        }
    }

    /** Later prefixes outrank earlier ones. */
    private void add(Map<String, String> all, String[] prefixes, String scope) {
        for (String prefix : prefixes) {
            String start = prefix + scope;
            rank++;
            all.forEach(
                    (name, value) -> {
                        if (name.startsWith(start)
                                && !name.startsWith(BUCKET, start.length())
                                && !value.trim().isEmpty()) {
                            bySuffix.put(
                                    name.substring(start.length()),
                                    new Key(name, value.trim(), rank));
                        }
                    });
        }
    }

    /**
     * The value of the highest-ranking of these spellings, or null.
     *
     * @param convert throws IllegalArgumentException, with words that may be shown, to refuse it
     */
    <T> T take(Function<String, T> convert, String... suffixes) throws IOException {
        Key best = null;
        for (String suffix : suffixes) {
            Key key = bySuffix.get(suffix);
            if (key != null && (best == null || key.rank > best.rank)) {
                best = key;
            }
            taken.add(suffix);
        }
        try {
            return best == null ? null : convert.apply(best.value);
        } catch (IllegalArgumentException e) {
            throw new IOException("ckpt cannot honour " + best.name + ": " + e.getMessage());
        }
    }

    /** Whether any of these spellings is set for this bucket alone. */
    boolean isForOneBucket(String... suffixes) {
        return Arrays.stream(suffixes)
                .map(bySuffix::get)
                .anyMatch(key -> key != null && key.name.contains("." + BUCKET));
    }

    String text(String... suffixes) throws IOException {
        return take(value -> value, suffixes);
    }

    boolean flag(boolean otherwise, String... suffixes) throws IOException {
        Boolean value = take(Keys::parseFlag, suffixes);
        return value == null ? otherwise : value;
    }

    static boolean parseFlag(String value) {
        String word = value.toLowerCase(Locale.ROOT);
        if (!word.equals("true") && !word.equals("false")) {
            throw new IllegalArgumentException("it must be true or false");
        }
        return word.equals("true");
    }

    /**
     * For the bucket `a`, a key for the bucket `a.b` looks like an unknown key that starts `b.`.
     */
    private boolean isForAnotherBucket(String suffix, Key key) {
        return key.name.contains("." + BUCKET)
                && taken.stream().anyMatch(known -> suffix.endsWith("." + known));
    }

    /**
     * The full names of the keys that take() was never asked for. Keys set to false are included
     * only with `withSwitchedOff`.
     */
    Set<String> untaken(boolean withSwitchedOff) {
        Set<String> names = new TreeSet<>();
        bySuffix.forEach(
                (suffix, key) -> {
                    if (!taken.contains(suffix)
                            && !isForAnotherBucket(suffix, key)
                            && (withSwitchedOff || !key.value.equalsIgnoreCase("false"))) {
                        names.add(key.name);
                    }
                });
        return names;
    }
}
