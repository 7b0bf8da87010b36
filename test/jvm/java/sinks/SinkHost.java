package sinks;

import common.Puppet;
import java.io.IOException;
import java.time.Duration;
import java.util.Map;
import jobs.CountingJob;
import jobs.JobHost;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.serialization.SimpleStringEncoder;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.filesystem.bucketassigners.BasePathBucketAssigner;
import org.apache.flink.streaming.api.functions.sink.filesystem.rollingpolicies.DefaultRollingPolicy;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;

/** Runs jobs that write each number as a line of JSON: {"n":7,"pad":"xxx"}. */
public final class SinkHost extends JobHost {
    public static void main(String[] arguments) throws IOException {
        Puppet.serve(new SinkHost());
    }

    @Override
    protected void build(
            StreamExecutionEnvironment environment, String id, Map<String, String> settings) {
        String kind = settings.get("sink");
        String url = settings.get("sink-url");
        String rollSize = settings.get("roll-size");
        String pad = "x".repeat(Integer.parseInt(settings.get("record-bytes")));
        DataStream<Long> numbers =
                kind.equals("batch")
                        ? environment.fromSequence(0, Long.parseLong(settings.get("count")) - 1)
                        : CountingJob.numbers(environment, id, settings.get("orders"))
                                .map(new Announce(id));
        if (kind.equals("file")) {
            String end = ",\"pad\":\"" + pad + "\"}";
            numbers.map(number -> "{\"n\":" + number + end).sinkTo(fileSink(url, rollSize));
        } else {
            addSql(numbers, url, rollSize, pad, kind.equals("batch"));
        }
    }

    /** It rolls by size alone, so a file stays open across checkpoints. */
    private static FileSink<String> fileSink(String url, String rollSize) {
        return FileSink.forRowFormat(new Path(url), new SimpleStringEncoder<String>())
                .withBucketAssigner(new BasePathBucketAssigner<>())
                .withRollingPolicy(
                        DefaultRollingPolicy.builder()
                                .withMaxPartSize(MemorySize.parse(rollSize))
                                .withRolloverInterval(Duration.ofDays(1))
                                .withInactivityInterval(Duration.ofDays(1))
                                .build())
                .build();
    }

    private static void addSql(
            DataStream<Long> numbers, String url, String rollSize, String pad, boolean isBatch) {
        StreamTableEnvironment tables =
                StreamTableEnvironment.create(numbers.getExecutionEnvironment());
        tables.createTemporaryView("numbers", numbers);
        tables.executeSql(
                String.format(
                        "CREATE TABLE sink (n BIGINT, pad STRING, p BIGINT) PARTITIONED BY (p)"
                                + " WITH ('connector' = 'filesystem', 'format' = 'json',"
                                + " 'path' = '%s', 'sink.rolling-policy.file-size' = '%s')",
                        url, rollSize));
        tables.createStatementSet()
                .addInsertSql(
                        String.format(
                                "INSERT %s sink SELECT f0, '%s', MOD(f0, %d) FROM numbers",
                                isBatch ? "OVERWRITE" : "INTO", pad, isBatch ? 3 : 1))
                .attachAsDataStream();
    }

    /** Ends the input, so that the sink commits its open files too. */
    public void drain(String id, String folder) throws Exception {
        cluster.stopWithSavepoint(
                        JobID.fromHexString(id), true, folder, SavepointFormatType.CANONICAL)
                .get();
        waitFor(id);
    }

    public void waitFor(String id) throws Exception {
        cluster.requestJobResult(JobID.fromHexString(id))
                .get()
                .toJobExecutionResult(getClass().getClassLoader());
    }

    private static final class Announce extends RichMapFunction<Long, Long> {
        private static final long serialVersionUID = 1;

        private final String id;

        Announce(String id) {
            this.id = id;
        }

        @Override
        public void open(OpenContext context) {
            Puppet.event(id + " opened subtask");
        }

        @Override
        public Long map(Long number) {
            return number;
        }
    }
}
