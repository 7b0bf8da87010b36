package ckpt.samza;

import java.io.IOException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Iterator;
import java.util.Map;
import org.apache.samza.config.Config;
import org.apache.samza.config.MapConfig;
import org.apache.samza.execution.JobPlanner;
import org.apache.samza.util.ConfigUtil;

/** The command that moves a job between Kafka's checkpoint manager and ckpt. */
public final class Migrate {
    private static final String USAGE =
            "usage: ckpt.samza.Migrate to-ckpt|to-kafka [--overwrite] --config KEY=VALUE...\n\n"
                    + "Copies the checkpoints of a stopped Samza job, and reads them back.\n\n"
                    + "  --config KEY=VALUE  as for the job's run-app.sh\n"
                    + "  --overwrite         go on even if the target's checkpoints are newer";
    private static final int FAILED = 1;
    private static final int MISUSED = 2;

    private final Map<String, String> overrides = new HashMap<>();
    private String direction;
    private boolean overwrites;

    private Migrate() {}

    public static void main(String[] arguments) {
        // After a failure, Kafka's clients can leave threads that would keep the JVM alive.
        System.exit(new Migrate().run(arguments));
    }

    private int run(String[] arguments) {
        if (Arrays.asList(arguments).contains("--help")) {
            System.out.println(USAGE);
            return 0;
        }
        if (!parse(Arrays.asList(arguments).iterator())) {
            System.err.println(USAGE);
            return MISUSED;
        }
        try {
            migrate();
            return 0;
        } catch (IOException | RuntimeException | LinkageError e) {
            System.err.println("The migration FAILED: " + printable(explain(e)));
            return FAILED;
        }
    }

    private boolean parse(Iterator<String> words) {
        while (words.hasNext()) {
            String word = words.next();
            if (word.equals("--overwrite")) {
                overwrites = true;
            } else if (direction == null && (word.equals("to-ckpt") || word.equals("to-kafka"))) {
                direction = word;
            } else {
                String setting = word.equals("--config") && words.hasNext() ? words.next() : "";
                if (word.startsWith("--config=")) {
                    setting = word.substring("--config=".length());
                }
                String[] pair = setting.split("=", 2);
                if (pair.length != 2) {
                    return false;
                }
                overrides.put(pair[0], pair[1]);
            }
        }
        return direction != null;
    }

    private void migrate() throws IOException {
        // The same steps as Samza's own tools, so that the job gets the same name and id.
        Config loaded = ConfigUtil.loadConfig(new MapConfig(overrides));
        Config config = ConfigUtil.rewriteConfig(JobPlanner.generateSingleJobConfig(loaded));
        Settings settings = new Settings(config);
        Side kafka = new KafkaSide(config, settings);
        Side ckpt = new CkptSide(settings);
        Migration migration =
                direction.equals("to-ckpt")
                        ? new Migration(settings, kafka, ckpt, System.out)
                        : new Migration(settings, ckpt, kafka, System.out);
        migration.run(overwrites);
    }

    /** The messages of `failure` and its causes, without those that repeat. */
    private static String explain(Throwable failure) {
        StringBuilder text = new StringBuilder();
        for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
            boolean speaksForItself =
                    cause.getMessage() != null
                            && !(cause instanceof LinkageError)
                            && !(cause instanceof ReflectiveOperationException);
            String message = speaksForItself ? cause.getMessage() : cause.toString();
            if (text.indexOf(message) < 0) {
                text.append(text.length() > 0 ? ": " : "").append(message);
            }
        }
        return text.toString();
    }

    /** Stored names must not drive the terminal. */
    static String printable(String text) {
        return text.replaceAll("[\\p{Cc}\\p{Cf}]", "?");
    }
}
