package ckpt.binding;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** What is durable of an unfinished upload: its parts, and then a tail in an object of its own. */
public final class UploadState {
    /** Null, with no parts, asks for a new upload. */
    public final String id;

    /** Of the parts 1, 2, 3..., without quotes. */
    public final List<String> etags;

    public final long partBytes;

    /** 0 if there is no tail. */
    public final long tailBytes;

    public UploadState(String id, List<String> etags, long partBytes, long tailBytes) {
        this.id = id;
        this.etags = Collections.unmodifiableList(new ArrayList<>(etags));
        this.partBytes = partBytes;
        this.tailBytes = tailBytes;
    }

    public long length() {
        return partBytes + tailBytes;
    }
}
