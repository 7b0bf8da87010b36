package ckpt.binding;

/** A storage's totals at one moment, since it was opened. */
public final class Counters {
    /** What is counted, in the order in which jni/binding.c gives it. */
    public enum Kind {
        /** Every attempt, retries and hedges included. */
        REQUESTS("requests"),
        BYTES_SENT("bytesSent"),
        BYTES_RECEIVED("bytesReceived"),
        RETRIES("retries"),
        /** Replies that asked for a slower pace. */
        THROTTLES("throttles"),
        HEDGES("hedges"),
        /** Bytes that were read with no checksum to compare them with. */
        UNCHECKED_BYTES("uncheckedBytes");

        public final String metricName;

        Kind(String metricName) {
            this.metricName = metricName;
        }
    }

    private final long[] values = new long[Kind.values().length];

    Counters(long storage) {
        Native.counters(storage, values);
    }

    public long get(Kind kind) {
        return values[kind.ordinal()];
    }
}
