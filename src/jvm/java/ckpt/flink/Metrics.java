package ckpt.flink;

import ckpt.binding.Counters;
import ckpt.binding.Storage;
import java.lang.management.ManagementFactory;
import javax.management.JMException;
import javax.management.MBeanServer;
import javax.management.ObjectName;
import org.slf4j.LoggerFactory;

/** The totals of all of this process's file systems, for JMX. */
public final class Metrics implements MetricsMBean {
    private static boolean isRegistered;

    private Metrics() {}

    /** If Flink loads its plugins again, the newest copy of this class is the one in use. */
    static synchronized void register() {
        if (isRegistered) {
            return;
        }
        isRegistered = true;
        try {
            MBeanServer server = ManagementFactory.getPlatformMBeanServer();
            ObjectName name = new ObjectName("ckpt:type=FileSystem");
            if (server.isRegistered(name)) {
                server.unregisterMBean(name);
            }
            server.registerMBean(new Metrics(), name);
        } catch (JMException | SecurityException e) {
            LoggerFactory.getLogger(Metrics.class).warn("ckpt cannot register its MBean", e);
        }
    }

    @Override
    public long getRequests() {
        return Storage.total(Counters.Kind.REQUESTS);
    }

    @Override
    public long getBytesSent() {
        return Storage.total(Counters.Kind.BYTES_SENT);
    }

    @Override
    public long getBytesReceived() {
        return Storage.total(Counters.Kind.BYTES_RECEIVED);
    }

    @Override
    public long getRetries() {
        return Storage.total(Counters.Kind.RETRIES);
    }

    @Override
    public long getThrottles() {
        return Storage.total(Counters.Kind.THROTTLES);
    }

    @Override
    public long getHedges() {
        return Storage.total(Counters.Kind.HEDGES);
    }

    @Override
    public long getUncheckedBytes() {
        return Storage.total(Counters.Kind.UNCHECKED_BYTES);
    }
}
