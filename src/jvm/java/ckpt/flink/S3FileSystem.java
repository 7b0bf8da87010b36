package ckpt.flink;

import ckpt.binding.Entry;
import ckpt.binding.Input;
import ckpt.binding.ObjectStore;
import ckpt.binding.Output;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.net.URI;
import java.nio.file.FileAlreadyExistsException;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.regex.Pattern;

import org.apache.flink.core.fs.BlockLocation;
import org.apache.flink.core.fs.EntropyInjectingFileSystem;
import org.apache.flink.core.fs.EntropyInjector;
import org.apache.flink.core.fs.FSDataInputStream;
import org.apache.flink.core.fs.FSDataOutputStream;
import org.apache.flink.core.fs.FileStatus;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.FileSystemKind;
import org.apache.flink.core.fs.Path;
import org.apache.flink.core.fs.RecoverableWriter;
import org.apache.flink.core.fs.local.LocalBlockLocation;
import org.apache.flink.util.StringUtils;
import org.apache.flink.util.TimeUtils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Flink's file system for one bucket. A folder is a prefix, and exists while it has objects. */
class S3FileSystem extends FileSystem implements EntropyInjectingFileSystem {
    private static final Logger LOG = LoggerFactory.getLogger(S3FileSystem.class);

    private static final long LEAST_LIMIT_MS = 2000;

    private static final Pattern UUID =
            Pattern.compile("\\p{XDigit}{8}(-\\p{XDigit}{4}){3}-\\p{XDigit}{12}");

    /** What a JobManager writes on its main thread, or under a lock that this thread takes. */
    private static final Pattern COORDINATORS_FILE =
            Pattern.compile(
                    "_metadata|(completedCheckpoint|submittedJobGraph|submittedExecutionPlan)"
                            + "\\p{XDigit}+");

    final ObjectStore store;

    /** For calls that must end before the JobManager's heartbeats are missed. */
    final ObjectStore brief;

    final Attempts attempts;
    private final Disposals disposals;
    private final String root;
    private final Settings settings;

    S3FileSystem(String root, Settings settings) throws IOException {
        this.root = root;
        this.settings = settings;
        store = new ObjectStore(settings.identity);
        brief = store.within(briefLimitMs(settings));
        attempts = new Attempts(brief);
        disposals = new Disposals(store);
    }

    /** A commit can take twice this, which is still less than `heartbeat.timeout`. */
    private static long briefLimitMs(Settings settings) {
        long limitMs = Math.max(settings.heartbeatMs * 2 / 5, LEAST_LIMIT_MS);
        String timeout = settings.options.get("timeout");
        return timeout == null
                ? limitMs
                : Math.min(limitMs, TimeUtils.parseDuration(timeout).toMillis());
    }

    private ObjectStore storeFor(Path path) {
        return COORDINATORS_FILE.matcher(path.getName()).matches() ? brief : store;
    }

    /** The plugin's URLs are plain text, so this is the path as the user wrote it. */
    final String url(Path path) {
        URI uri = path.toUri();
        String key = uri.getPath().replaceAll("^/+|/+$", "");
        String bucket =
                uri.getAuthority() == null ? root : uri.getScheme() + "://" + uri.getAuthority();
        return key.isEmpty() ? bucket : bucket + "/" + key;
    }

    /** Flink makes and deletes a checkpoint's folder with the entropy marker still in its path. */
    private String folderUrl(Path path) {
        return url(EntropyInjector.removeEntropyMarkerIfPresent(this, path));
    }

    /**
     * The store enforces NO_OVERWRITE only at sync() or close(), and Flink deletes a file whose
     * close() fails. So check for an existing file here, or Flink would delete it. State files have
     * random UUID names, and skip the check.
     */
    @Override
    public FSDataOutputStream create(Path path, WriteMode mode) throws IOException {
        String url = url(path);
        Output.Mode kind = Output.Mode.OVERWRITE;
        if (mode == WriteMode.NO_OVERWRITE) {
            kind = isStateFile(path) ? Output.Mode.UNIQUE : Output.Mode.EXCLUSIVE;
        }
        if (kind == Output.Mode.EXCLUSIVE && storeFor(path).stat(url, false) != null) {
            throw new FileAlreadyExistsException(url);
        }
        disposals.forget(url);
        Output output = storeFor(path).create(url, kind);
        Path parent = path.getParent();
        return parent != null && parent.getName().equals(ChangelogStream.FOLDER)
                ? new ChangelogStream(output)
                : new OutStream(output, () -> attempts.fileStored(url));
    }

    private static boolean isStateFile(Path path) {
        return UUID.matcher(path.getName()).matches();
    }

    @Override
    public RecoverableWriter createRecoverableWriter() {
        return new SinkWriter(this);
    }

    /** Flink opens only state files that it knows to exist, and often reads little or none. */
    @Override
    public FSDataInputStream open(Path path) throws IOException {
        Input input = store.open(url(path));
        if (!isStateFile(path)) {
            try {
                input.length();
            } catch (IOException e) {
                input.close();
                throw e;
            }
        }
        return new InStream(input);
    }

    @Override
    public FSDataInputStream open(Path path, int bufferSize) throws IOException {
        return open(path);
    }

    /**
     * Null if nothing is at `path`. Flink looks for `_metadata` at each checkpoint; it is never a
     * folder, so skip the listing.
     */
    private Entry find(Path path) throws IOException {
        return storeFor(path).stat(url(path), !path.getName().equals(Attempts.METADATA));
    }

    /**
     * Flink looks for `_metadata` just before it writes it. That look costs no request in a folder
     * that was just made, because the conditional commit finds a rival's anyway.
     */
    @Override
    public boolean exists(Path path) throws IOException {
        if (path.getName().equals(Attempts.METADATA)
                && hasConditionalCommit()
                && attempts.takeFreshness(url(path.getParent()))) {
            return false;
        }
        return find(path) != null;
    }

    /** A configuration file could set `single_writer` too. */
    private boolean hasConditionalCommit() {
        return !settings.options.containsKey("single_writer")
                && !settings.options.containsKey("config_file");
    }

    @Override
    public FileStatus getFileStatus(Path path) throws IOException {
        Entry entry = find(path);
        if (entry == null) {
            throw new FileNotFoundException("there is nothing at " + url(path));
        }
        return new Status(path.makeQualified(this), entry);
    }

    /** An absent folder is empty, since mkdirs() stores nothing. */
    @Override
    public FileStatus[] listStatus(Path path) throws IOException {
        Path qualified = path.makeQualified(this);
        List<Entry> entries = store.list(url(path), false);
        Entry file = entries.isEmpty() ? find(path) : null;
        if (file != null && !file.isFolder) {
            return new FileStatus[] {new Status(qualified, file)};
        }
        return entries.stream()
                .map(entry -> new Status(child(qualified, entry.name), entry))
                .toArray(FileStatus[]::new);
    }

    /** new Path(folder, name) would take the part of a name before a colon for a scheme. */
    private static Path child(Path folder, String name) {
        URI uri = folder.toUri();
        return new Path(uri.getScheme(), uri.getAuthority(), uri.getPath() + "/" + name);
    }

    @Override
    public boolean mkdirs(Path path) {
        disposals.forget(folderUrl(path));
        attempts.folderMade(folderUrl(path));
        return true;
    }

    /** Also true if nothing was there: S3 does not say, and checking would double the requests. */
    @Override
    public boolean delete(Path path, boolean recursive) throws IOException {
        String folder = folderUrl(path);
        if (recursive && attempts.isUncommitted(folder)) {
            boolean isGone = disposals.run(folder, through -> attempts.dispose(folder, through));
            if (!isGone) {
                LOG.warn("Keeping {}: it holds a checkpoint that another writer completed", path);
            }
            return isGone;
        }
        if (recursive) {
            store.removePrefix(url(path));
        } else if (mustKeep(path)) {
            throw new IOException(url(path) + " is a folder that is not empty");
        }
        String url = url(path);
        attempts.fileDeleted(url);
        // Other names may be used again by any process, so their deletes must not come late.
        return isStateFile(path)
                ? disposals.run(url, through -> remove(url, through))
                : remove(url, brief);
    }

    private static boolean remove(String url, ObjectStore through) throws IOException {
        through.remove(url);
        return true;
    }

    /** Skips the names that Flink deletes at every checkpoint, to save the requests. */
    private boolean mustKeep(Path path) throws IOException {
        String name = path.getName();
        return !UUID.matcher(name).matches()
                && !name.matches("_metadata|chk-\\d+")
                && brief.isFolderWithFiles(url(path));
    }

    /** A copy and then a delete, so not atomic. As in Hadoop, a folder at `target` receives it. */
    @Override
    public boolean rename(Path source, Path target) throws IOException {
        Entry moved = find(source);
        Entry present = find(target);
        String from = url(source);
        String to = url(target);
        if (present != null && present.isFolder) {
            to += "/" + source.getName();
            present = store.stat(to, true);
        }
        if (moved == null || present != null || to.startsWith(from + "/")) {
            return false;
        }
        if (!moved.isFolder) {
            store.copy(from, to);
            attempts.fileDeleted(from);
            store.remove(from);
            return true;
        }
        List<Entry> files = store.list(from, true);
        files.sort(Comparator.comparing(file -> file.name.endsWith(Attempts.METADATA)));
        for (Entry file : files) {
            store.copy(from + "/" + file.name, to + "/" + file.name);
        }
        store.removePrefix(from);
        return true;
    }

    @Override
    public String getEntropyInjectionKey() {
        return settings.entropyKey;
    }

    @Override
    public String generateEntropy() {
        return StringUtils.generateRandomAlphanumericString(
                ThreadLocalRandom.current(), settings.entropyLength);
    }

    @Override
    public BlockLocation[] getFileBlockLocations(FileStatus file, long start, long length) {
        return new BlockLocation[] {new LocalBlockLocation(file.getLen())};
    }

    @Override
    public URI getUri() {
        return URI.create(root);
    }

    @Override
    public Path getWorkingDirectory() {
        return new Path(root + "/");
    }

    @Override
    public Path getHomeDirectory() {
        return getWorkingDirectory();
    }

    @Override
    public boolean isDistributedFS() {
        return true;
    }

    /** Abstract in Flink 1, and absent from Flink 2. */
    public FileSystemKind getKind() {
        return FileSystemKind.OBJECT_STORE;
    }
}
