package ckpt.flink;

import ckpt.binding.Entry;
import ckpt.binding.ObjectStore;
import ckpt.binding.Upload;
import java.io.IOException;
import org.apache.flink.core.fs.Path;
import org.apache.flink.core.fs.RecoverableFsDataOutputStream;
import org.apache.flink.core.fs.RecoverableWriter;
import org.apache.flink.core.io.SimpleVersionedSerializer;

/** A sink's file is a multipart upload, which stays invisible until its commit completes it. */
final class SinkWriter implements RecoverableWriter {
    private final S3FileSystem fileSystem;
    private final ObjectStore store;
    private final String root;

    SinkWriter(S3FileSystem fileSystem) {
        this.fileSystem = fileSystem;
        store = fileSystem.store;
        root = fileSystem.getUri() + "/";
    }

    /** Null for a null key. */
    String url(String key) {
        return key == null ? null : root + key;
    }

    /** Sends no request. */
    @Override
    public RecoverableFsDataOutputStream open(Path path) throws IOException {
        if (path.getName().equals(Attempts.METADATA)) {
            return new MetadataStream(fileSystem, path);
        }
        String url = fileSystem.url(path);
        if (!url.startsWith(root)) {
            throw new IOException(url + " is not a file in " + root);
        }
        return new SinkStream(this, url.substring(root.length()), Upload.create(store, url), 0);
    }

    @Override
    public RecoverableFsDataOutputStream recover(ResumeRecoverable recoverable) throws IOException {
        SinkFile file = (SinkFile) recoverable;
        return new SinkStream(this, file.key, adopt(file), file.upload.length());
    }

    private Upload adopt(SinkFile file) throws IOException {
        return Upload.adopt(store, url(file.key), file.upload, url(file.tailKey));
    }

    @Override
    public RecoverableFsDataOutputStream.Committer recoverForCommit(CommitRecoverable recoverable) {
        return new Committer((SinkFile) recoverable);
    }

    @Override
    public boolean requiresCleanupOfRecoverableState() {
        return true;
    }

    /** Deletes only the tail: later checkpoints share the parts. */
    @Override
    public boolean cleanupRecoverableState(ResumeRecoverable recoverable) throws IOException {
        String tail = url(((SinkFile) recoverable).tailKey);
        if (tail == null || store.stat(tail, false) == null) {
            return false;
        }
        store.remove(tail);
        return true;
    }

    @Override
    public SimpleVersionedSerializer<CommitRecoverable> getCommitRecoverableSerializer() {
        return new SinkFileSerializer<>(CommitRecoverable.class);
    }

    @Override
    public SimpleVersionedSerializer<ResumeRecoverable> getResumeRecoverableSerializer() {
        return new SinkFileSerializer<>(ResumeRecoverable.class);
    }

    @Override
    public boolean supportsResume() {
        return true;
    }

    /** Holds nothing native, since Flink never closes it. */
    private final class Committer implements RecoverableFsDataOutputStream.Committer {
        private final SinkFile file;

        Committer(SinkFile file) {
            this.file = file;
        }

        /** As in Hadoop, an empty file is not created. */
        @Override
        public void commit() throws IOException {
            try (Upload upload = adopt(file)) {
                upload.finish();
            }
        }

        /** FileSink calls this for every commit, so look for an earlier one only on failure. */
        @Override
        public void commitAfterRecovery() throws IOException {
            try {
                commit();
            } catch (IOException failure) {
                if (!isCommitted(failure)) {
                    throw failure;
                }
            }
        }

        private boolean isCommitted(IOException failure) {
            try {
                Entry found = store.stat(url(file.key), false);
                return found != null && found.length == file.upload.length();
            } catch (IOException e) {
                failure.addSuppressed(e);
                return false;
            }
        }

        @Override
        public CommitRecoverable getRecoverable() {
            return file;
        }
    }
}
