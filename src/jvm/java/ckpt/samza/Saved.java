package ckpt.samza;

import org.apache.samza.checkpoint.Checkpoint;

/** A checkpoint, and when it was written. */
final class Saved {
    final Checkpoint checkpoint;
    final long timeMs;

    Saved(Checkpoint checkpoint, long timeMs) {
        this.checkpoint = checkpoint;
        this.timeMs = timeMs;
    }
}
