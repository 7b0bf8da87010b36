package ckpt.flink;

/** The attributes of the MBean ckpt:type=FileSystem. */
public interface MetricsMBean {
    long getRequests();

    long getBytesSent();

    long getBytesReceived();

    long getRetries();

    long getThrottles();

    long getHedges();

    long getUncheckedBytes();
}
