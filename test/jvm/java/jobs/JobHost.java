package jobs;

import common.Puppet;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.JobStatus;
import org.apache.flink.client.program.ClusterClient;
import org.apache.flink.client.program.MiniClusterClient;
import org.apache.flink.client.program.rest.RestClusterClient;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.CheckpointType;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.plugin.PluginUtils;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Runs jobs on a cluster in this process, or on one that is running already. */
public class JobHost {
    protected volatile ClusterClient<?> cluster;

    public static void main(String[] arguments) throws Exception {
        Puppet.serve(new JobHost());
    }

    public void startCluster(String... settings) throws Exception {
        Configuration configuration = Configuration.fromMap(Puppet.pairs(settings));
        FileSystem.initialize(
                configuration, PluginUtils.createPluginManagerFromRootFolder(configuration));
        MiniCluster own =
                new MiniCluster(
                        new MiniClusterConfiguration.Builder()
                                .setConfiguration(configuration)
                                .setNumSlotsPerTaskManager(4)
                                .build());
        own.start();
        cluster = new MiniClusterClient(configuration, own);
    }

    public void joinCluster(String... settings) throws Exception {
        cluster = new RestClusterClient<>(Configuration.fromMap(Puppet.pairs(settings)), "test");
    }

    public void submit(String... settings) throws Exception {
        Map<String, String> pairs = Puppet.pairs(settings);
        String id = pairs.remove("id");
        StreamExecutionEnvironment environment =
                new StreamExecutionEnvironment(Configuration.fromMap(pairs));
        build(environment, id, pairs);
        JobGraph graph = environment.getStreamGraph().getJobGraph();
        graph.setJobID(JobID.fromHexString(id));
        cluster.submitJob(graph).get();
        cluster.requestJobResult(graph.getJobID())
                .thenAccept(
                        result ->
                                result.getSerializedThrowable()
                                        .ifPresent(
                                                cause ->
                                                        Puppet.event(
                                                                "failed "
                                                                        + Puppet.describe(cause))));
    }

    protected void build(
            StreamExecutionEnvironment environment, String id, Map<String, String> pairs) {
        CountingJob.build(
                environment,
                id,
                pairs.get("orders"),
                Integer.parseInt(pairs.get("record-bytes")),
                Integer.parseInt(pairs.get("delay-ms")));
    }

    /** Flink reports a checkpoint as failed while a task is still starting. */
    public long checkpoint(String id) throws Exception {
        while (true) {
            try {
                return cluster.triggerCheckpoint(JobID.fromHexString(id), CheckpointType.CONFIGURED)
                        .get();
            } catch (ExecutionException e) {
                if (!Puppet.describe(e).contains("Not all required tasks are currently running")
                        || cluster.getJobStatus(JobID.fromHexString(id)).get()
                                != JobStatus.RUNNING) {
                    throw e;
                }
            }
        }
    }

    public String savepoint(String id, String folder, String format) throws Exception {
        return cluster.triggerSavepoint(
                        JobID.fromHexString(id), folder, SavepointFormatType.valueOf(format))
                .get();
    }

    /** As `flink stop` does. */
    public String stop(String id, String folder, String format) throws Exception {
        JobID job = JobID.fromHexString(id);
        String savepoint =
                cluster.stopWithSavepoint(job, false, folder, SavepointFormatType.valueOf(format))
                        .get();
        cluster.requestJobResult(job).get();
        return savepoint;
    }

    public void cancel(String id) throws Exception {
        cluster.cancel(JobID.fromHexString(id)).get();
        cluster.requestJobResult(JobID.fromHexString(id)).get();
    }

    public long cpuNanos() {
        return ProcessHandle.current().info().totalCpuDuration().get().toNanos();
    }
}
