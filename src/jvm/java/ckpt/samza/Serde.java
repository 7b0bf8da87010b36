package ckpt.samza;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import org.apache.samza.Partition;
import org.apache.samza.checkpoint.Checkpoint;
import org.apache.samza.checkpoint.CheckpointId;
import org.apache.samza.checkpoint.CheckpointV1;
import org.apache.samza.checkpoint.CheckpointV2;
import org.apache.samza.system.SystemStreamPartition;

/**
 * Checkpoints as bytes, in the form that docs/format.md gives. Samza's own serdes will not do: V1's
 * reads corrupt bytes as "no checkpoint", and V2's misreads a stream with a dot in its name.
 */
final class Serde {
    private static final int FORMAT = 1;
    private static final int NULL_LENGTH = -1;

    private Serde() {}

    static boolean knows(short version) {
        return version == CheckpointV1.CHECKPOINT_VERSION
                || version == CheckpointV2.CHECKPOINT_VERSION;
    }

    static byte[] toBytes(Checkpoint checkpoint) throws IOException {
        if (!knows(checkpoint.getVersion())) {
            throw new IOException(
                    "its version, " + checkpoint.getVersion() + ", is neither 1 nor 2");
        }
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        DataOutputStream out = new DataOutputStream(bytes);
        out.writeByte(FORMAT);
        out.writeInt(checkpoint.getOffsets().size());
        for (Map.Entry<SystemStreamPartition, String> input : checkpoint.getOffsets().entrySet()) {
            writeText(out, input.getKey().getSystem());
            writeText(out, input.getKey().getStream());
            out.writeInt(input.getKey().getPartition().getPartitionId());
            out.writeInt(input.getKey().getKeyBucket());
            writeText(out, input.getValue());
        }
        if (checkpoint instanceof CheckpointV2) {
            writeState(out, (CheckpointV2) checkpoint);
        }
        return bytes.toByteArray();
    }

    private static void writeState(DataOutputStream out, CheckpointV2 checkpoint)
            throws IOException {
        writeText(out, checkpoint.getCheckpointId().serialize());
        out.writeInt(checkpoint.getStateCheckpointMarkers().size());
        for (Map.Entry<String, Map<String, String>> backend :
                checkpoint.getStateCheckpointMarkers().entrySet()) {
            writeText(out, backend.getKey());
            out.writeInt(backend.getValue().size());
            for (Map.Entry<String, String> store : backend.getValue().entrySet()) {
                writeText(out, store.getKey());
                writeText(out, store.getValue());
            }
        }
    }

    private static void writeText(DataOutputStream out, String text) throws IOException {
        byte[] bytes = text == null ? new byte[0] : text.getBytes(UTF_8);
        out.writeInt(text == null ? NULL_LENGTH : bytes.length);
        out.write(bytes);
    }

    static Checkpoint fromBytes(short version, byte[] bytes) throws IOException {
        DataInputStream in = new DataInputStream(new ByteArrayInputStream(bytes));
        try {
            if (in.readByte() != FORMAT) {
                throw new IOException("it is damaged, or a later release wrote it");
            }
            Map<SystemStreamPartition, String> offsets = new HashMap<>();
            for (int left = readCount(in); left > 0; left--) {
                offsets.put(
                        new SystemStreamPartition(
                                readText(in),
                                readText(in),
                                new Partition(in.readInt()),
                                in.readInt()),
                        readText(in));
            }
            Checkpoint checkpoint =
                    version == CheckpointV1.CHECKPOINT_VERSION
                            ? new CheckpointV1(offsets)
                            : new CheckpointV2(
                                    CheckpointId.deserialize(readText(in)),
                                    offsets,
                                    readMarkers(in));
            if (in.available() > 0) {
                throw new IOException("it is damaged: bytes follow its end");
            }
            return checkpoint;
        } catch (EOFException | RuntimeException e) {
            throw new IOException("it is damaged", e);
        }
    }

    private static Map<String, Map<String, String>> readMarkers(DataInputStream in)
            throws IOException {
        Map<String, Map<String, String>> backends = new HashMap<>();
        for (int backendsLeft = readCount(in); backendsLeft > 0; backendsLeft--) {
            Map<String, String> stores = new HashMap<>();
            backends.put(readText(in), stores);
            for (int left = readCount(in); left > 0; left--) {
                stores.put(readText(in), readText(in));
            }
        }
        return backends;
    }

    private static int readCount(DataInputStream in) throws IOException {
        return checked(in.readInt(), in);
    }

    private static int checked(int count, DataInputStream in) throws IOException {
        if (count < 0 || count > in.available()) {
            throw new EOFException(
                    "a count of " + count + " with " + in.available() + " bytes left");
        }
        return count;
    }

    private static String readText(DataInputStream in) throws IOException {
        int length = in.readInt();
        if (length == NULL_LENGTH) {
            return null;
        }
        byte[] bytes = new byte[checked(length, in)];
        in.readFully(bytes);
        return new String(bytes, UTF_8);
    }
}
