package ckpt.binding;

import java.io.IOException;

/** A failure that the plugin reported. */
public final class CkptException extends IOException {
    private static final long serialVersionUID = 1;

    /** The statuses of plugin.h that an adapter acts on. */
    public static final int INVALID = 1;

    public static final int NOT_FOUND = 2;
    public static final int CONFLICT = 3;
    public static final int OUTCOME_UNKNOWN = 5;
    public static final int TIMED_OUT = 6;
    public static final int CANCELLED = 7;
    public static final int DENIED = 8;
    public static final int UNREACHABLE = 9;
    public static final int REJECTED = 10;

    private final int status;

    CkptException(int status, String message) {
        super(message);
        this.status = status;
    }

    public int status() {
        return status;
    }
}
