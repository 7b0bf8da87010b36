package ckpt.binding;

import static ckpt.binding.Native.utf8;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** The `objects` table. Thread-safe. */
public final class ObjectStore {
    /** How long a thread that has been told to stop may spend on a delete. */
    private static final long PARTING_MS = 2000;

    private final Storage.Source source;
    private final long limitMs;

    public ObjectStore(Storage.Source source) {
        this(source, 0);
    }

    private ObjectStore(Storage.Source source, long limitMs) {
        this.source = source;
        this.limitMs = limitMs;
    }

    public static ObjectStore of(String url, Map<String, String> options) throws IOException {
        Storage storage = Storage.of(url, options, null);
        return new ObjectStore(() -> storage);
    }

    long storage() throws IOException {
        return source.get().address;
    }

    public Counters counters() throws IOException {
        return source.get().counters();
    }

    /**
     * The same store, where each call but a read has a time limit. A publish may take twice as
     * long, to settle its outcome.
     */
    public ObjectStore within(long limitMs) {
        return new ObjectStore(source, limitMs);
    }

    public Output create(String url, Output.Mode mode) throws IOException {
        return new Output(storage(), utf8(url), mode, limitMs);
    }

    /** Sends nothing. A missing object shows when the input is first used. */
    public Input open(String url) throws IOException {
        return new Input(storage(), utf8(url));
    }

    public Download newDownload() throws IOException {
        return new Download(storage());
    }

    /** Null if there is nothing. With `folders`, a prefix of other objects is found too. */
    public Entry stat(String url, boolean folders) throws IOException {
        List<Entry> entries = new ArrayList<>();
        Call.run(limitMs, token -> Native.stat(storage(), utf8(url), folders, entries, token));
        return entries.isEmpty() ? null : entries.get(0);
    }

    public List<Entry> list(String url, boolean recursive) throws IOException {
        List<Entry> entries = new ArrayList<>();
        Call.run(limitMs, token -> Native.list(storage(), utf8(url), recursive, entries, token));
        return entries;
    }

    public void copy(String source, String target) throws IOException {
        Call.run(limitMs, token -> Native.copy(storage(), utf8(source), utf8(target), token));
    }

    /**
     * Flink cleans up on threads that it has interrupted. Refusing those deletes would leak files,
     * and waiting out an outage would hold up the cancellation.
     */
    private void delete(Call.Body body) throws IOException {
        if (!Thread.interrupted()) {
            try {
                Call.run(limitMs, body);
                return;
            } catch (InterruptedIOException e) {
                Thread.interrupted();
            }
        }
        try {
            Call.run(PARTING_MS, body);
        } catch (CkptException e) {
            throw e.status() == CkptException.TIMED_OUT ? Native.interrupted(e) : e;
        } finally {
            Thread.currentThread().interrupt();
        }
    }

    /** Whether `url` is no object, but has objects below it. It is asked as part of a delete. */
    public boolean isFolderWithFiles(String url) throws IOException {
        List<Entry> found = new ArrayList<>();
        List<Entry> below = new ArrayList<>();
        delete(
                token -> {
                    Native.stat(storage(), utf8(url), true, found, token);
                    if (!found.isEmpty() && found.get(0).isFolder) {
                        Native.list(storage(), utf8(url), false, below, token);
                    }
                });
        return !below.isEmpty();
    }

    public void remove(String url) throws IOException {
        delete(token -> Native.remove(storage(), utf8(url), false, token));
    }

    /**
     * Deletes all under `url`. If that is denied, deletes the objects one by one: a policy written
     * for another client may not allow aborting uploads.
     */
    public void removePrefix(String url) throws IOException {
        delete(
                token -> {
                    try {
                        Native.remove(storage(), utf8(url), true, token);
                    } catch (CkptException e) {
                        removeEachIfDenied(url, e, token);
                    }
                });
    }

    private void removeEachIfDenied(String url, CkptException failure, long token)
            throws IOException {
        if (failure.status() != CkptException.DENIED) {
            throw failure;
        }
        List<Entry> entries = new ArrayList<>();
        Native.list(storage(), utf8(url), true, entries, token);
        for (Entry entry : entries) {
            Native.remove(storage(), utf8(url + "/" + entry.name), false, token);
        }
        Native.LOG.warn("Unfinished uploads may remain: {}", failure.getMessage());
    }

    /**
     * Fails, and withdraws the published `metadata`, if a rival's clean-up has taken or may yet
     * take one of `ownFiles`, or a file in `folder` that it references.
     */
    public void confirm(String folder, Output metadata, List<String> ownFiles) throws IOException {
        metadata.confirm(utf8(folder), utf8(ownFiles));
    }

    /**
     * Removes a failed checkpoint's folder. False, with nothing removed, if another writer has
     * committed it.
     *
     * @param metadata our `_metadata`, which is settled first if its outcome is unknown; or null
     */
    public boolean removeFailed(String folder, Output metadata) throws IOException {
        boolean[] isGone = {false};
        delete(
                token ->
                        isGone[0] =
                                metadata == null
                                        ? Native.removeFailed(storage(), utf8(folder), 0, token)
                                        : metadata.removeFailed(utf8(folder), token));
        return isGone[0];
    }
}
