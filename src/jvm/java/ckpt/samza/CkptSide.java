package ckpt.samza;

import static java.nio.charset.StandardCharsets.UTF_8;

import ckpt.binding.Entry;
import ckpt.binding.Input;
import ckpt.binding.ObjectStore;
import ckpt.binding.Tasks;
import com.google.common.hash.Hashing;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.samza.checkpoint.Checkpoint;
import org.apache.samza.checkpoint.CheckpointManager;

/** A job's folder of task checkpoints, as one end of a migration. */
final class CkptSide implements Side {
    /* A key holds only the hash of a task's name. docs/format.md says where the name itself is. */
    private static final Pattern KEY = Pattern.compile("[0-9a-f]{64}\\.([12])");
    private static final int TOKEN_END = 36;
    private static final int NAME_LENGTH_OFFSET = 52;
    private static final int NAME_OFFSET = NAME_LENGTH_OFFSET + Integer.BYTES;
    private static final int LONGEST_NAME_BYTES = 64 * 1024;

    private final Settings settings;

    CkptSide(Settings settings) {
        this.settings = settings;
    }

    @Override
    public CheckpointManager newManager() {
        return new Manager(settings, new Metrics(null));
    }

    @Override
    public Map<String, Map<Short, Saved>> readAll() throws IOException {
        Map<String, Map<Short, Saved>> all = new TreeMap<>();
        String folder = settings.jobUrl() + "/_tasks";
        try (Tasks tasks = settings.open()) {
            Manager.checkGrouper(tasks, settings);
            ObjectStore objects = settings.objects();
            for (Entry entry : objects.list(folder, false)) {
                Matcher key = KEY.matcher(entry.name);
                if (!key.matches()) {
                    continue;
                }
                String url = folder + "/" + entry.name;
                String task = taskIn(objects, url);
                if (task == null) {
                    continue;
                }
                short version = Short.parseShort(key.group(1));
                Map<Short, Saved> versions = all.computeIfAbsent(task, name -> new TreeMap<>());
                tasks.register(task);
                Tasks.Stored stored = tasks.read(task, version);
                // A damaged name leads to no checkpoint, or to another task's.
                if (stored == null || versions.containsKey(version)) {
                    throw new IOException("the name of a task is damaged, at or near " + url);
                }
                versions.put(
                        version, new Saved(Serde.fromBytes(version, stored.data), stored.timeMs));
            }
        }
        return all;
    }

    /** Null for a placeholder, which a writer leaves if it dies in a task's first write. */
    private static String taskIn(ObjectStore objects, String url) throws IOException {
        byte[] head = new byte[NAME_OFFSET + LONGEST_NAME_BYTES];
        int size;
        try (Input input = objects.open(url)) {
            size = input.read(head, 0, head.length);
        }
        ByteBuffer fields = ByteBuffer.wrap(head);
        if (size == TOKEN_END + Integer.BYTES
                && fields.getInt(TOKEN_END)
                        == Hashing.crc32c().hashBytes(head, 0, TOKEN_END).asInt()) {
            return null;
        }
        int length = fields.getInt(NAME_LENGTH_OFFSET);
        if (length < 0 || length > size - NAME_OFFSET) {
            throw new IOException(url + " is damaged");
        }
        return new String(head, NAME_OFFSET, length, UTF_8);
    }

    @Override
    public boolean canHold(Checkpoint checkpoint, boolean isReadByJob) {
        return true;
    }

    @Override
    public String toString() {
        return settings.jobUrl();
    }
}
