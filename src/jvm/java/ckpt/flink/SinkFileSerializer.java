package ckpt.flink;

import static java.nio.charset.StandardCharsets.UTF_8;

import ckpt.binding.UploadState;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.core.fs.RecoverableWriter.CommitRecoverable;
import org.apache.flink.core.io.SimpleVersionedSerializer;

/**
 * Writes the form of flink-s3-fs-hadoop, so that users can go back to it. Reads that, and the form
 * of flink-s3-fs-native. No bytes suit both of their readers.
 */
final class SinkFileSerializer<T extends CommitRecoverable>
        implements SimpleVersionedSerializer<T> {
    private static final int VERSION = 1;

    /** The native form starts with the length of a key, and no key is as long as this would say. */
    private static final int HADOOP_MAGIC = 0x98761432;

    private final Class<T> type;

    SinkFileSerializer(Class<T> type) {
        this.type = type;
    }

    @Override
    public int getVersion() {
        return VERSION;
    }

    /** Hadoop's form is little-endian. */
    @Override
    public byte[] serialize(T recoverable) throws IOException {
        SinkFile file = (SinkFile) recoverable;
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        DataOutputStream out = new DataOutputStream(bytes);
        out.writeInt(Integer.reverseBytes(HADOOP_MAGIC));
        writeText(out, file.key);
        writeText(out, file.upload.id);
        out.writeInt(Integer.reverseBytes(file.upload.etags.size()));
        int number = 0;
        for (String etag : file.upload.etags) {
            out.writeInt(Integer.reverseBytes(++number));
            writeText(out, etag);
        }
        out.writeLong(Long.reverseBytes(file.upload.partBytes));
        writeText(out, file.tailKey == null ? "" : file.tailKey);
        out.writeLong(Long.reverseBytes(file.tailKey == null ? -1 : file.upload.tailBytes));
        return bytes.toByteArray();
    }

    private static void writeText(DataOutputStream out, String text) throws IOException {
        byte[] bytes = text.getBytes(UTF_8);
        out.writeInt(Integer.reverseBytes(bytes.length));
        out.write(bytes);
    }

    @Override
    public T deserialize(int version, byte[] bytes) throws IOException {
        if (version != VERSION) {
            throw new IOException("a sink's file is recorded in the unknown version " + version);
        }
        DataInputStream in = new DataInputStream(new ByteArrayInputStream(bytes));
        try {
            if (Integer.reverseBytes(in.readInt()) == HADOOP_MAGIC) {
                return type.cast(readHadoop(in));
            }
            in.reset();
            return type.cast(readNative(in));
        } catch (EOFException e) {
            throw damaged("it is cut short");
        }
    }

    private static SinkFile readHadoop(DataInputStream in) throws IOException {
        String key = readText(in);
        String id = readText(in);
        List<String> etags = new ArrayList<>();
        for (int left = Integer.reverseBytes(in.readInt()); left != 0; left--) {
            addPart(etags, Integer.reverseBytes(in.readInt()), readText(in));
        }
        long partBytes = Long.reverseBytes(in.readLong());
        String tailKey = readText(in);
        long tailBytes = Math.max(0, Long.reverseBytes(in.readLong()));
        return checked(key, new UploadState(id, etags, partBytes, tailBytes), tailKey);
    }

    private static String readText(DataInputStream in) throws IOException {
        int length = Integer.reverseBytes(in.readInt());
        if (length < 0 || length > in.available()) {
            throw new EOFException();
        }
        byte[] bytes = new byte[length];
        in.readFully(bytes);
        return new String(bytes, UTF_8);
    }

    private static SinkFile readNative(DataInputStream in) throws IOException {
        String key = in.readUTF();
        String id = in.readUTF();
        long partBytes = in.readLong();
        List<String> etags = new ArrayList<>();
        for (int left = in.readInt(); left != 0; left--) {
            addPart(etags, in.readInt(), in.readUTF());
        }
        boolean hasTail = in.readBoolean();
        String tailKey = hasTail ? in.readUTF() : "";
        long tailBytes = hasTail ? in.readLong() : 0;
        return checked(key, new UploadState(id, etags, partBytes, tailBytes), tailKey);
    }

    private static void addPart(List<String> etags, int number, String etag) throws IOException {
        if (number != etags.size() + 1) {
            throw damaged("part " + number + " follows part " + etags.size());
        }
        etags.add(etag.replace("\"", ""));
    }

    private static SinkFile checked(String key, UploadState upload, String tailKey)
            throws IOException {
        if (key.isEmpty() || upload.id.isEmpty()) {
            throw damaged("it names no upload");
        }
        if (upload.partBytes < 0
                || upload.tailBytes < 0
                || (upload.partBytes > 0 && upload.etags.isEmpty())
                || (upload.tailBytes > 0 && tailKey.isEmpty())) {
            throw damaged("its lengths do not fit its parts");
        }
        return new SinkFile(key, upload, tailKey);
    }

    private static IOException damaged(String reason) {
        return new IOException("the record of a sink's file is damaged: " + reason);
    }
}
