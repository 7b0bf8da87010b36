package ckpt.samza;

import java.io.IOException;
import java.util.Map;
import org.apache.samza.checkpoint.Checkpoint;
import org.apache.samza.checkpoint.CheckpointManager;

/**
 * One end of a migration. A manager cannot list tasks or tell a checkpoint's time, so each side
 * also reads its store directly. `toString` names the place, for users.
 */
interface Side {
    /** A new manager, not yet started, that reads what the job would. */
    CheckpointManager newManager();

    /** The last checkpoint of each task, by version. Throws if any of them is unreadable. */
    Map<String, Map<Short, Saved>> readAll() throws IOException;

    /** Whether `checkpoint` would be stored whole and, if the job reads it, be read correctly. */
    boolean canHold(Checkpoint checkpoint, boolean isReadByJob);
}
