package ckpt.samza;

import com.fasterxml.jackson.databind.DeserializationContext;
import com.fasterxml.jackson.databind.KeyDeserializer;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.module.SimpleModule;
import java.io.IOException;
import org.apache.samza.Partition;
import org.apache.samza.SamzaException;
import org.apache.samza.checkpoint.Checkpoint;
import org.apache.samza.checkpoint.CheckpointV1;
import org.apache.samza.checkpoint.CheckpointV2;
import org.apache.samza.serializers.CheckpointV1Serde;
import org.apache.samza.serializers.CheckpointV2Serde;
import org.apache.samza.serializers.model.SamzaObjectMapper;
import org.apache.samza.system.SystemStreamPartition;

/** Checkpoints as Kafka's manager stores them. */
final class KafkaSerde {
    private static final CheckpointV1Serde V1 = new CheckpointV1Serde();
    private static final CheckpointV2Serde V2 = new CheckpointV2Serde();
    private static final ObjectMapper V2_READER =
            SamzaObjectMapper.getObjectMapper()
                    .copy()
                    .registerModule(
                            new SimpleModule("ckpt")
                                    .addKeyDeserializer(SystemStreamPartition.class, new Input()));

    private KafkaSerde() {}

    /** Reads "system.stream.partition". Samza splits at every dot, but a stream may hold dots. */
    private static final class Input extends KeyDeserializer {
        @Override
        public Object deserializeKey(String key, DeserializationContext context) {
            int first = key.indexOf('.');
            int last = key.lastIndexOf('.');
            return new SystemStreamPartition(
                    key.substring(0, first),
                    key.substring(first + 1, last),
                    new Partition(Integer.parseInt(key.substring(last + 1))));
        }
    }

    /** Null if the bytes are damaged. */
    static Checkpoint fromBytes(short version, byte[] bytes) {
        try {
            return version == CheckpointV1.CHECKPOINT_VERSION
                    ? V1.fromBytes(bytes)
                    : V2_READER.readValue(bytes, CheckpointV2.class);
        } catch (IOException e) {
            return null;
        }
    }

    static boolean storesWhole(Checkpoint checkpoint) {
        byte[] bytes =
                checkpoint instanceof CheckpointV1
                        ? V1.toBytes((CheckpointV1) checkpoint)
                        : V2.toBytes((CheckpointV2) checkpoint);
        return checkpoint.equals(fromBytes(checkpoint.getVersion(), bytes));
    }

    static boolean isMisreadBySamza(Checkpoint checkpoint) {
        try {
            return checkpoint instanceof CheckpointV2
                    && !checkpoint.equals(V2.fromBytes(V2.toBytes((CheckpointV2) checkpoint)));
        } catch (SamzaException e) {
            return true;
        }
    }
}
