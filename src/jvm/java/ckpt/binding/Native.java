package ckpt.binding;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The native methods in jni/, and their callbacks. C pointers are passed as longs; 0 is NULL. */
final class Native {
    /** The size of stream buffers: large enough to make the cost of a native call negligible. */
    static final int PIECE_BYTES = 64 * 1024;

    static final Logger LOG = LoggerFactory.getLogger("ckpt");
    private static final int WARNING = 1;
    private static final int INFO = 2;
    private static final int TRACE = 3;

    private Native() {}

    /** Refuses a NUL, which would end the C string early and so name another key. */
    static byte[] utf8(String text) throws IOException {
        if (text != null && text.indexOf('\0') >= 0) {
            throw new IOException("a name or a setting has a NUL character in it");
        }
        return text == null ? null : text.getBytes(UTF_8);
    }

    static byte[][] utf8(List<String> texts) throws IOException {
        byte[][] all = new byte[texts.size()][];
        for (int i = 0; i < all.length; i++) {
            all[i] = utf8(texts.get(i));
        }
        return all;
    }

    static void checkRange(byte[] data, int offset, int length) {
        if (offset < 0 || length < 0 || length > data.length - offset) {
            throw new IndexOutOfBoundsException(
                    length + " bytes at " + offset + " of " + data.length);
        }
    }

    private static int logLevel() {
        return LOG.isDebugEnabled() ? TRACE : LOG.isInfoEnabled() ? INFO : WARNING;
    }

    private static void log(int level, byte[] message) {
        String line = new String(message, UTF_8);
        if (level == WARNING) {
            LOG.warn(line);
        } else if (level == INFO) {
            LOG.info(line);
        } else {
            LOG.debug(line);
        }
    }

    /** A call that an interrupt stopped leaves the flag set, for the engine's own checks. */
    private static void fail(int status, byte[] message) throws IOException {
        CkptException failure = new CkptException(status, new String(message, UTF_8));
        boolean isStopped =
                status == CkptException.CANCELLED || status == CkptException.OUTCOME_UNKNOWN;
        if (isStopped && Thread.currentThread().isInterrupted()) {
            throw interrupted(failure);
        }
        throw failure;
    }

    static IOException interrupted(CkptException cause) {
        return (IOException) new InterruptedIOException(cause.getMessage()).initCause(cause);
    }

    private static void addEntry(
            List<Entry> entries, byte[] name, long length, long timeMs, boolean isFolder) {
        entries.add(new Entry(new String(name, UTF_8), length, timeMs, isFolder));
    }

    static native void loadPlugin(byte[] path) throws CkptException;

    static native long openStorage(
            byte[] url, byte[] job, byte[][] options, int logLevel, long keyBox)
            throws CkptException;

    static native void closeStorage(long storage);

    static native void counters(long storage, long[] values);

    /** With a `keyBox` of 0, makes one. Gives its address. */
    static native long putKeys(long keyBox, byte[][] texts) throws CkptException;

    /** Fills in the id, the secret and the token, and gives their expiry. */
    static native long sessionKeys(long storage, byte[][] texts) throws IOException;

    static native boolean hasBundle(long storage, byte[] url) throws CkptException;

    /** Gives a file descriptor. */
    static native int keepInMemory(byte[] text) throws CkptException;

    static native long newToken(long limitMs) throws CkptException;

    static native void triggerToken(long token);

    static native void freeToken(long token);

    static native long create(long storage, byte[] url, int flags) throws CkptException;

    static native void write(long output, byte[] data, int offset, int length, long token)
            throws IOException;

    static native void publish(long output, boolean last, long token) throws IOException;

    static native void closeOutput(long output);

    static native long openReader(long storage, byte[] url, long position, int size, long token)
            throws IOException;

    static native long length(long reader);

    static native int read(
            long reader,
            long position,
            boolean isRandom,
            byte[] data,
            int offset,
            int size,
            long token)
            throws IOException;

    static native int readDirect(
            long reader,
            long position,
            boolean isRandom,
            ByteBuffer buffer,
            int offset,
            int size,
            long token)
            throws IOException;

    static native void closeReader(long reader);

    static native void download(
            long storage, byte[][] urls, long[] lengths, byte[][] paths, long token)
            throws IOException;

    static native void stat(
            long storage, byte[] url, boolean folders, List<Entry> entries, long token)
            throws IOException;

    static native void list(
            long storage, byte[] url, boolean recursive, List<Entry> entries, long token)
            throws IOException;

    static native void copy(long storage, byte[] source, byte[] target, long token)
            throws IOException;

    static native void remove(long storage, byte[] url, boolean prefix, long token)
            throws IOException;

    static native long appendToCopy(long copy, byte[] data, int offset, int length)
            throws CkptException;

    static native void freeCopy(long copy);

    static native void confirm(
            long storage, byte[] folder, long copy, byte[][] ownFiles, long token)
            throws IOException;

    static native boolean removeFailed(long storage, byte[] folder, long output, long token)
            throws IOException;

    static native long createUpload(long storage, byte[] url) throws CkptException;

    static native long adoptUpload(
            long storage,
            byte[] url,
            byte[] id,
            byte[][] etags,
            long partBytes,
            byte[] tailUrl,
            long tailBytes,
            long token)
            throws CkptException;

    static native byte[][] exportUpload(long output, byte[] tailUrl, long[] sizes, long token)
            throws CkptException;

    static native void detachUpload(long output);

    static native long openTasks(long storage) throws CkptException;

    static native void createTaskResources(long tasks) throws CkptException;

    static native void registerTask(long tasks, byte[] task) throws CkptException;

    static native void writeTask(long tasks, byte[] task, long version, byte[] data)
            throws CkptException;

    static native byte[] readTask(long tasks, byte[] task, long version, long[] timeMs)
            throws CkptException;

    static native void clearTasks(long tasks) throws CkptException;

    static native void freeTasks(long tasks);

    static long openStorage(String url, String job, Map<String, String> options)
            throws IOException {
        return openStorage(url, job, options, null);
    }

    static long openStorage(String url, String job, Map<String, String> options, KeyBox keys)
            throws IOException {
        List<String> pairs = new ArrayList<>();
        options.forEach((name, value) -> Collections.addAll(pairs, name, value));
        NativeCode.load();
        return openStorage(
                utf8(url), utf8(job), utf8(pairs), logLevel(), keys == null ? 0 : keys.address);
    }
}
