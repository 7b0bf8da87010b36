package files;

import common.Puppet;
import java.io.Closeable;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import java.util.zip.CRC32;
import javax.management.JMException;
import javax.management.ObjectName;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.fs.ByteBufferReadable;
import org.apache.flink.core.fs.CloseableRegistry;
import org.apache.flink.core.fs.FSDataInputStream;
import org.apache.flink.core.fs.FSDataOutputStream;
import org.apache.flink.core.fs.FileStatus;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.Path;
import org.apache.flink.core.fs.PathsCopyingFileSystem;
import org.apache.flink.core.plugin.PluginUtils;
import org.apache.flink.runtime.security.token.DefaultDelegationTokenManager;
import org.apache.flink.runtime.state.CheckpointMetadataOutputStream;
import org.apache.flink.runtime.state.CheckpointStorageLocation;
import org.apache.flink.runtime.state.storage.FileSystemCheckpointStorage;

/**
 * Flink 2's file system interface, and its checkpoint locations, call by call. Things have names.
 */
public final class FileHost {
    private final Map<String, Closeable> streams = new ConcurrentHashMap<>();
    private final Map<String, CheckpointStorageLocation> locations = new ConcurrentHashMap<>();
    private volatile Thread interruptible;

    public static void main(String[] arguments) throws IOException {
        Puppet.serve(new FileHost());
    }

    private static FileSystem of(String url) throws IOException {
        return new Path(url).getFileSystem();
    }

    public void configure(String... settings) {
        FileSystem.initialize(Configuration.fromMap(Puppet.pairs(settings)), null);
    }

    /** Each call gives the plugins new class loaders. */
    public void configureWithPlugins(String... settings) {
        Configuration configuration = Configuration.fromMap(Puppet.pairs(settings));
        FileSystem.initialize(
                configuration, PluginUtils.createPluginManagerFromRootFolder(configuration));
    }

    /** As a JobManager does when it starts, which gives them to its own receivers too. */
    public void obtainTokens(String... settings) throws Exception {
        Configuration configuration = Configuration.fromMap(Puppet.pairs(settings));
        new DefaultDelegationTokenManager(configuration, null, null, null).obtainDelegationTokens();
    }

    public Object attribute(String bean, String name) throws JMException {
        return ManagementFactory.getPlatformMBeanServer().getAttribute(new ObjectName(bean), name);
    }

    public long pid() {
        return ProcessHandle.current().pid();
    }

    public void setProperties(String... settings) {
        System.getProperties()
                .keySet()
                .removeIf(name -> name.toString().matches("(aws|https?|javax.net.ssl)\\..*"));
        Puppet.pairs(settings).forEach(System::setProperty);
    }

    public void create(String name, String url, String mode) throws IOException {
        streams.put(name, of(url).create(new Path(url), FileSystem.WriteMode.valueOf(mode)));
    }

    /** Each byte is its position, modulo 251. */
    public long write(String name, String count, String size) throws IOException {
        FSDataOutputStream stream = (FSDataOutputStream) streams.get(name);
        byte[] piece = new byte[Integer.parseInt(size) + 1];
        for (int left = Integer.parseInt(count); left > 0; left--) {
            long position = stream.getPos();
            for (int i = 1; i < piece.length; i++) {
                piece[i] = (byte) ((position + i - 1) % 251);
            }
            if (piece.length == 2) {
                stream.write(piece[1]);
            } else {
                stream.write(piece, 1, piece.length - 1);
            }
        }
        stream.flush();
        return stream.getPos();
    }

    public void writeFile(String name, String file) throws IOException {
        Files.copy(Paths.get(file), (OutputStream) streams.get(name));
    }

    public void sync(String name) throws IOException {
        ((FSDataOutputStream) streams.get(name)).sync();
    }

    /** As a writer that swallows a failure, and takes a clean close() for success. */
    public void syncCarelesslyAndClose(String name) throws IOException {
        try (OutputStream stream = (OutputStream) streams.get(name)) {
            stream.write(0);
            try {
                sync(name);
            } catch (IOException e) {
                Puppet.event("swallowed " + e);
            }
        }
    }

    public void close(String name) throws IOException {
        streams.get(name).close();
    }

    public void open(String name, String url) throws IOException {
        streams.put(name, of(url).open(new Path(url)));
    }

    /** Gives the number of bytes read, their CRC-32, and the position after them. */
    public String read(String name, String count, String size) throws IOException {
        FSDataInputStream stream = (FSDataInputStream) streams.get(name);
        byte[] piece = new byte[Integer.parseInt(size) + 1];
        CRC32 crc = new CRC32();
        long total = 0;
        for (int left = Integer.parseInt(count); left > 0; left--) {
            int got = piece.length == 2 ? stream.read() : stream.read(piece, 1, piece.length - 1);
            if (got < 0) {
                break;
            } else if (piece.length == 2) {
                piece[1] = (byte) got;
                got = 1;
            }
            crc.update(piece, 1, got);
            total += got;
        }
        return total + " " + crc.getValue() + " " + stream.getPos();
    }

    /** As read(), into the middle of a "direct" or "heap" buffer. An empty position reads on. */
    public String readBuffer(String name, String position, String size, String kind)
            throws IOException {
        ByteBufferReadable stream = (ByteBufferReadable) streams.get(name);
        int room = Integer.parseInt(size) + 5;
        ByteBuffer whole =
                kind.equals("direct") ? ByteBuffer.allocateDirect(room) : ByteBuffer.allocate(room);
        ByteBuffer buffer = whole.position(2).slice().position(3);
        int count =
                position.isEmpty()
                        ? stream.read(buffer)
                        : stream.read(Long.parseLong(position), buffer);
        CRC32 crc = new CRC32();
        crc.update(buffer.flip().position(3));
        return count + " " + crc.getValue() + " " + ((FSDataInputStream) stream).getPos();
    }

    /**
     * Takes a URL, a block size and positions, and gives the CRC-32 of those blocks. ForSt, too,
     * seeks if the stream has no positioned read.
     */
    public long readAsForSt(String... words) throws IOException {
        ByteBuffer block = ByteBuffer.allocateDirect(Integer.parseInt(words[1]));
        CRC32 crc = new CRC32();
        try (FSDataInputStream stream = of(words[0]).open(new Path(words[0]))) {
            for (int i = 2; i < words.length; i++) {
                long position = Long.parseLong(words[i]);
                if (stream instanceof ByteBufferReadable) {
                    ((ByteBufferReadable) stream).read(position, block.clear());
                    crc.update(block.flip());
                } else {
                    stream.seek(position);
                    crc.update(stream.readNBytes(block.capacity()));
                }
            }
        }
        return crc.getValue();
    }

    public long liveHeapBytes() {
        System.gc();
        return Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory();
    }

    public void seek(String name, String position) throws IOException {
        ((FSDataInputStream) streams.get(name)).seek(Long.parseLong(position));
    }

    public long skip(String name, String count) throws IOException {
        return ((FSDataInputStream) streams.get(name)).skip(Long.parseLong(count));
    }

    /** Takes a source, a target and a size for each file. Closing "bulk" cancels it. */
    public void copyInBulk(String... files) throws IOException {
        List<PathsCopyingFileSystem.CopyRequest> requests = new ArrayList<>();
        for (int i = 0; i < files.length; i += 3) {
            requests.add(
                    PathsCopyingFileSystem.CopyRequest.of(
                            new Path(files[i]),
                            new Path(files[i + 1]),
                            Long.parseLong(files[i + 2])));
        }
        CloseableRegistry registry = new CloseableRegistry();
        streams.put("bulk", registry);
        ((PathsCopyingFileSystem) of(files[0])).copyFiles(requests, registry);
    }

    public boolean canCopy(String source, String target) throws IOException {
        return of(source).canCopyPaths(new Path(source), new Path(target));
    }

    private static String describe(FileStatus status) {
        return status.getPath() + "=" + (status.isDir() ? "folder" : status.getLen());
    }

    public String status(String url) throws IOException {
        return describe(of(url).getFileStatus(new Path(url)));
    }

    public String list(String url) throws IOException {
        return Arrays.stream(of(url).listStatus(new Path(url)))
                .map(FileHost::describe)
                .collect(Collectors.joining("|"));
    }

    public boolean exists(String url) throws IOException {
        return of(url).exists(new Path(url));
    }

    public boolean mkdirs(String url) throws IOException {
        return of(url).mkdirs(new Path(url));
    }

    /** Makes another call on a thread that interrupt() reaches. Gives its result and the flag. */
    public String interruptibly(String... call) {
        interruptible = Thread.currentThread();
        String result = Puppet.call(this, call[0], Arrays.copyOfRange(call, 1, call.length));
        return result + "; interrupted=" + Thread.interrupted();
    }

    public void interrupt() {
        interruptible.interrupt();
    }

    /** Flink deletes on threads that it has interrupted. */
    public String alreadyInterrupted(String... call) {
        Thread.currentThread().interrupt();
        return interruptibly(call);
    }

    public boolean delete(String url, String recursive) throws IOException {
        return of(url).delete(new Path(url), Boolean.parseBoolean(recursive));
    }

    public boolean rename(String source, String target) throws IOException {
        return of(source).rename(new Path(source), new Path(target));
    }

    public void locate(String name, String folder, String job) throws IOException {
        locations.put(
                name,
                new FileSystemCheckpointStorage(folder)
                        .createCheckpointStorage(JobID.fromHexString(job))
                        .initializeLocationForCheckpoint(1));
    }

    public void locateSavepoint(String name, String folder) throws IOException {
        locations.put(
                name,
                new FileSystemCheckpointStorage(folder)
                        .createCheckpointStorage(new JobID())
                        .initializeLocationForSavepoint(1, folder));
    }

    public void startMetadata(String name) throws IOException {
        streams.put(name, locations.get(name).createMetadataOutputStream());
    }

    public String commit(String name) throws IOException {
        return ((CheckpointMetadataOutputStream) streams.get(name))
                .closeAndFinalizeCheckpoint()
                .getExternalPointer();
    }

    public void disposeOnFailure(String name) throws IOException {
        locations.get(name).disposeOnFailure();
    }
}
