package ckpt.flink;

import java.lang.reflect.Field;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.locks.Lock;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.FileSystemFactory;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Logs which plugin serves a scheme. Before 2.3, Flink silently takes the one that it loads last.
 * Its only public way to ask would start the other plugin's client, so this reads Flink's private
 * table, and changes nothing in it.
 */
final class Schemes {
    private static final Logger LOG = LoggerFactory.getLogger(Schemes.class);

    private Schemes() {}

    /** Call it while Flink configures `ours`. The line follows once Flink has loaded the rest. */
    static void report(FileSystemFactory ours) {
        String earlier = servant(ours.getScheme());
        Thread reporter = new Thread(() -> log(ours, earlier), "ckpt-schemes");
        reporter.setDaemon(true);
        reporter.start();
    }

    private static void log(FileSystemFactory ours, String earlier) {
        String scheme = ours.getScheme();
        String name = ours.getClass().getName();
        String winner = servant(scheme);
        if (winner == null) {
            LOG.info("ckpt offers {}://, but cannot tell which plugin Flink chose", scheme);
        } else if (!winner.equals(name)) {
            LOG.warn(
                    "{}:// is served by {}, not by ckpt. Remove that plugin to use ckpt.",
                    scheme,
                    winner);
        } else if (earlier == null || earlier.equals(name)) {
            LOG.info("{}:// is served by ckpt", scheme);
        } else if (flinkHasPriorities()) {
            LOG.info("{}:// is served by ckpt, which outranks {}", scheme, earlier);
        } else {
            LOG.warn(
                    "{}:// is served by ckpt, but only because Flink loaded it after {}."
                            + " Remove that plugin, or other machines may choose it.",
                    scheme,
                    earlier);
        }
    }

    private static boolean flinkHasPriorities() {
        return Arrays.stream(FileSystemFactory.class.getMethods())
                .anyMatch(method -> method.getName().equals("getPriority"));
    }

    /** The class of the scheme's factory, or null. Waits while another thread loads factories. */
    private static String servant(String scheme) {
        try {
            Lock lock = (Lock) read(FileSystem.class.getDeclaredField("LOCK"), null);
            Map<?, ?> all =
                    (Map<?, ?>) read(FileSystem.class.getDeclaredField("FS_FACTORIES"), null);
            lock.lock();
            try {
                return all.containsKey(scheme) ? unwrapped(all.get(scheme)) : null;
            } finally {
                lock.unlock();
            }
        } catch (ReflectiveOperationException | RuntimeException e) {
            LOG.debug("Cannot read Flink's table of file systems", e);
            return null;
        }
    }

    /** Flink wraps a factory for its class loader, and again for connection limits. */
    private static String unwrapped(Object factory) throws IllegalAccessException {
        for (Field field : factory.getClass().getDeclaredFields()) {
            if (field.getType() == FileSystemFactory.class) {
                return unwrapped(read(field, factory));
            }
        }
        return factory.getClass().getName();
    }

    private static Object read(Field field, Object owner) throws IllegalAccessException {
        field.setAccessible(true);
        return field.get(owner);
    }
}
