package ckpt.samza;

import ckpt.binding.Counters;
import ckpt.binding.Tasks;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.samza.metrics.Counter;
import org.apache.samza.metrics.MetricsRegistry;

/** The plugin's counters, in Samza's registry. */
final class Metrics {
    private static final String GROUP = "ckpt";

    private final List<Total> totals = new ArrayList<>();

    /** Asks the plugin when it is read, so retries show while a write is still stuck. */
    private static final class Total extends Counter {
        private final Counters.Kind kind;
        private final List<Tasks> sources = new CopyOnWriteArrayList<>();

        Total(Counters.Kind kind) {
            super(kind.metricName);
            this.kind = kind;
        }

        @Override
        public long getCount() {
            return sources.stream().mapToLong(tasks -> tasks.counters().get(kind)).sum();
        }

        @Override
        public String toString() {
            return Long.toString(getCount());
        }
    }

    /** Some of Samza's coordinators pass null. */
    Metrics(MetricsRegistry registry) {
        if (registry == null) {
            return;
        }
        for (Counters.Kind kind : Counters.Kind.values()) {
            // A registry keeps the first counter of a name, which its later managers then share.
            Total offered = new Total(kind);
            Counter kept = registry.newCounter(GROUP, offered);
            totals.add(kept instanceof Total ? (Total) kept : offered);
        }
    }

    /** Includes `tasks` in the totals, even after it is closed. */
    Tasks watch(Tasks tasks) {
        totals.forEach(total -> total.sources.add(tasks));
        return tasks;
    }
}
