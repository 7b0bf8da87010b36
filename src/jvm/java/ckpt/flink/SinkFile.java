package ckpt.flink;

import ckpt.binding.UploadState;
import org.apache.flink.core.fs.RecoverableWriter;

/** What a checkpoint records of a sink's uncommitted file. As in Hadoop, it names no bucket. */
final class SinkFile implements RecoverableWriter.ResumeRecoverable {
    final String key;
    final UploadState upload;

    /** Null if there is no tail. */
    final String tailKey;

    SinkFile(String key, UploadState upload, String tailKey) {
        this.key = key;
        this.upload = upload;
        this.tailKey = upload.tailBytes == 0 ? null : tailKey;
    }

    @Override
    public String toString() {
        return String.format(
                "%s: %d bytes, upload %s, tail %s", key, upload.length(), upload.id, tailKey);
    }
}
