package ckpt.flink;

/** Serves s3p://, which still reaches ckpt when another plugin takes over s3://. */
public final class S3PFileSystemFactory extends S3FileSystemFactory {
    @Override
    public String getScheme() {
        return "s3p";
    }
}
