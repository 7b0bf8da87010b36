package jobs;

import common.Puppet;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.Collections;
import java.util.SplittableRandom;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichFlatMapFunction;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.state.CheckpointListener;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.Collector;

/**
 * Keeps a record of each of the numbers 0, 1, 2... under its key, so that a lost, repeated or
 * altered one shows in the report. The harness steers it through a file, and hears of it by events.
 */
public final class CountingJob {
    private static final int KEYS = 64;

    private CountingJob() {}

    static void build(
            StreamExecutionEnvironment environment,
            String name,
            String orders,
            int recordBytes,
            int delayMs) {
        numbers(environment, name, orders)
                .keyBy(number -> (number < 0 ? -1 - number : number) % KEYS, Types.LONG)
                .flatMap(new Records(name, recordBytes, delayMs))
                .uid("records");
    }

    public static DataStream<Long> numbers(
            StreamExecutionEnvironment environment, String name, String orders) {
        return environment
                .fromSequence(0, Long.MAX_VALUE - 1)
                .setParallelism(1)
                .uid("ticks")
                .flatMap(new Numbers(name, orders))
                .setParallelism(1)
                .uid("numbers");
    }

    /** Obeys "LIMIT PAUSE-MS REPORT". A negative number asks a key for its report. */
    private static final class Numbers extends RichFlatMapFunction<Long, Long>
            implements CheckpointedFunction, CheckpointListener {
        private static final long serialVersionUID = 1;
        private static final int BATCH = 20;

        private final String name;
        private final String orders;
        private transient ListState<Long> saved;
        private long next;
        private boolean hasReported;

        Numbers(String name, String orders) {
            this.name = name;
            this.orders = orders;
        }

        @Override
        public void initializeState(FunctionInitializationContext context) throws Exception {
            saved =
                    context.getOperatorStateStore()
                            .getListState(new ListStateDescriptor<>("next", Types.LONG));
            saved.get().forEach(value -> next = value);
            Puppet.event(name + " starts " + next);
        }

        @Override
        public void flatMap(Long tick, Collector<Long> out)
                throws IOException, InterruptedException {
            String[] order = Files.readString(Paths.get(orders)).split(" ");
            long limit = Long.parseLong(order[0]);
            if (next < limit) {
                for (long end = Math.min(limit, next + BATCH); next < end; next++) {
                    out.collect(next);
                }
                if (next == limit) {
                    Puppet.event(name + " reached " + limit);
                }
                Thread.sleep(Long.parseLong(order[1]));
            } else if (order[2].equals("report") && !hasReported) {
                hasReported = true;
                for (long key = 0; key < KEYS; key++) {
                    out.collect(-1 - key);
                }
            } else {
                Thread.sleep(5);
            }
        }

        @Override
        public void snapshotState(FunctionSnapshotContext context) throws Exception {
            saved.update(Collections.singletonList(next));
        }

        @Override
        public void notifyCheckpointComplete(long id) {
            Puppet.event(name + " completed " + id);
        }
    }

    private static final class Records extends RichFlatMapFunction<Long, Long> {
        private static final long serialVersionUID = 1;

        private final String name;
        private final int recordBytes;
        private final int delayMs;
        private transient ListState<byte[]> records;

        Records(String name, int recordBytes, int delayMs) {
            this.name = name;
            this.recordBytes = recordBytes;
            this.delayMs = delayMs;
        }

        @Override
        public void open(OpenContext context) {
            records =
                    getRuntimeContext()
                            .getListState(new ListStateDescriptor<>("records", byte[].class));
            Puppet.event(name + " opened subtask");
        }

        /** It does not compress. */
        private static byte[] record(long number, int size) {
            byte[] bytes = new byte[size];
            new SplittableRandom(number).nextBytes(bytes);
            return ByteBuffer.wrap(bytes).putLong(number).array();
        }

        @Override
        public void flatMap(Long number, Collector<Long> out) throws Exception {
            if (number >= 0) {
                records.add(record(number, recordBytes));
                Thread.sleep(delayMs);
                return;
            }
            long count = 0;
            long sum = 0;
            for (byte[] each : records.get()) {
                long kept = ByteBuffer.wrap(each).getLong();
                if (!Arrays.equals(each, record(kept, each.length))) {
                    throw new IOException("the record of " + kept + " was altered");
                }
                count++;
                sum += kept;
            }
            Puppet.event(name + " key " + (-1 - number) + " " + count + " " + sum);
        }
    }
}
