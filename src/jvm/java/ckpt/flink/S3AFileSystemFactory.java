package ckpt.flink;

/** Serves s3a://, the scheme of flink-s3-fs-hadoop. */
public final class S3AFileSystemFactory extends S3FileSystemFactory {
    @Override
    public String getScheme() {
        return "s3a";
    }
}
