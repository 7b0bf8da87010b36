package writers;

import common.Puppet;
import java.io.IOException;
import java.util.Base64;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.Path;
import org.apache.flink.core.fs.RecoverableFsDataOutputStream;
import org.apache.flink.core.fs.RecoverableWriter;
import org.apache.flink.core.plugin.PluginUtils;

/** A recoverable writer with one stream, call by call. Recoverables cross in base64. */
public final class WriterHost {
    private volatile RecoverableWriter writer;
    private volatile RecoverableFsDataOutputStream stream;
    private volatile Thread persister;

    public static void main(String[] arguments) throws IOException {
        Puppet.serve(new WriterHost());
    }

    public void configure(String... settings) {
        Configuration configuration = Configuration.fromMap(Puppet.pairs(settings));
        FileSystem.initialize(
                configuration, PluginUtils.createPluginManagerFromRootFolder(configuration));
    }

    public void choose(String url) throws IOException {
        writer = new Path(url).getFileSystem().createRecoverableWriter();
    }

    public void open(String url) throws IOException {
        stream = writer.open(new Path(url));
    }

    /** Each byte is its position, modulo 251. The first is written alone. */
    public long write(String size) throws IOException {
        byte[] bytes = new byte[Integer.parseInt(size)];
        long position = stream.getPos();
        for (int i = 0; i < bytes.length; i++) {
            bytes[i] = (byte) ((position + i) % 251);
        }
        stream.write(bytes[0]);
        stream.write(bytes, 1, bytes.length - 1);
        return stream.getPos();
    }

    public void sync() throws IOException {
        stream.flush();
        stream.sync();
    }

    public String persist() throws IOException {
        persister = Thread.currentThread();
        return text(writer.getResumeRecoverableSerializer().serialize(stream.persist()));
    }

    public void interruptPersist() {
        persister.interrupt();
    }

    public String closeForCommit() throws IOException {
        return text(
                writer.getCommitRecoverableSerializer()
                        .serialize(stream.closeForCommit().getRecoverable()));
    }

    public void close() throws IOException {
        stream.close();
    }

    public long recover(String recoverable) throws IOException {
        stream = writer.recover(resumable(recoverable));
        return stream.getPos();
    }

    public boolean cleanUp(String recoverable) throws IOException {
        return writer.cleanupRecoverableState(resumable(recoverable));
    }

    public void commit(String recoverable) throws IOException {
        committer(recoverable).commit();
    }

    public void commitAfterRecovery(String recoverable) throws IOException {
        committer(recoverable).commitAfterRecovery();
    }

    private RecoverableWriter.ResumeRecoverable resumable(String text) throws IOException {
        return writer.getResumeRecoverableSerializer().deserialize(1, bytes(text));
    }

    private RecoverableFsDataOutputStream.Committer committer(String text) throws IOException {
        return writer.recoverForCommit(
                writer.getCommitRecoverableSerializer().deserialize(1, bytes(text)));
    }

    private static String text(byte[] bytes) {
        return Base64.getEncoder().encodeToString(bytes);
    }

    private static byte[] bytes(String text) {
        return Base64.getDecoder().decode(text);
    }
}
