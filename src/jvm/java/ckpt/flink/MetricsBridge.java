package ckpt.flink;

import ckpt.binding.Counters;
import ckpt.binding.Storage;
import java.lang.reflect.Field;
import java.util.Arrays;
import java.util.Properties;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.UnmodifiableConfiguration;
import org.apache.flink.metrics.Counter;
import org.apache.flink.metrics.LogicalScopeProvider;
import org.apache.flink.metrics.Metric;
import org.apache.flink.metrics.MetricConfig;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.metrics.reporter.MetricReporter;
import org.apache.flink.metrics.reporter.MetricReporterFactory;
import org.slf4j.LoggerFactory;

/**
 * Flink gives a file system no metric group, but it shows every group to every reporter. So this
 * reporter reports nothing, and adds ckpt's counters to the process's group `Status`.
 */
public final class MetricsBridge implements MetricReporterFactory {
    private static final String NAME = "ckpt";
    private static final String FACTORY_KEY = "metrics.reporter." + NAME + ".factory.class";
    private static final String LIST_KEY = "metrics.reporters";

    /** Flink configures its file systems, and then its reporters, from the same object. */
    static void enable(Configuration configuration) {
        if (configuration instanceof UnmodifiableConfiguration
                || configuration.containsKey(FACTORY_KEY)) {
            return;
        }
        configuration.setString(FACTORY_KEY, MetricsBridge.class.getName());
        String listed = configuration.getString(LIST_KEY, "").trim();
        if (!listed.isEmpty() && !Arrays.asList(listed.split("\\s*,\\s*")).contains(NAME)) {
            configuration.setString(LIST_KEY, listed + "," + NAME);
        }
    }

    @Override
    public MetricReporter createMetricReporter(Properties properties) {
        return new Reporter();
    }

    private static final class Reporter implements MetricReporter {
        private boolean hasAdded;

        @Override
        public void open(MetricConfig config) {}

        @Override
        public void close() {}

        @Override
        public void notifyOfAddedMetric(Metric metric, String name, MetricGroup group) {
            // A MiniCluster has this metric several times, but the totals are the process's.
            if (hasAdded || !name.equals("ClassesLoaded")) {
                return;
            }
            hasAdded = true;
            MetricGroup own = statusAbove(group).addGroup(NAME);
            for (Counters.Kind kind : Counters.Kind.values()) {
                own.counter(kind.metricName, new Total(kind));
            }
        }

        @Override
        public void notifyOfRemovedMetric(Metric metric, String name, MetricGroup group) {}
    }

    /**
     * Climbs from Status.JVM.ClassLoader. Reporters are never shown Status itself, which has no
     * metrics. If Flink's internals change, the counters get longer names but are still reported.
     */
    private static MetricGroup statusAbove(MetricGroup group) {
        try {
            Field parent =
                    Class.forName("org.apache.flink.runtime.metrics.groups.AbstractMetricGroup")
                            .getDeclaredField("parent");
            parent.setAccessible(true);
            MetricGroup inner = LogicalScopeProvider.castFrom(group).getWrappedMetricGroup();
            return (MetricGroup) parent.get(parent.get(inner));
        } catch (ReflectiveOperationException | RuntimeException e) {
            LoggerFactory.getLogger(MetricsBridge.class)
                    .warn("ckpt's metrics are under {}", group.getMetricIdentifier(NAME), e);
            return group;
        }
    }

    /** A counter, not a gauge, so that reporters which send differences do so. */
    private static final class Total implements Counter {
        private final Counters.Kind kind;

        Total(Counters.Kind kind) {
            this.kind = kind;
        }

        @Override
        public long getCount() {
            return Storage.total(kind);
        }

        @Override
        public void inc() {
            inc(1);
        }

        @Override
        public void inc(long amount) {
            throw new UnsupportedOperationException("the plugin does the counting");
        }

        @Override
        public void dec() {
            inc(-1);
        }

        @Override
        public void dec(long amount) {
            inc(-amount);
        }
    }
}
