package ckpt.binding;

import static ckpt.binding.Native.utf8;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/**
 * An unbuffered output that another process can go on with. Once it has been exported or adopted,
 * closing it leaves the upload in the store.
 */
public final class Upload extends Cancellable {
    private long output;

    private Upload() {}

    /** Sends no request. */
    public static Upload create(ObjectStore store, String url) throws IOException {
        Upload upload = new Upload();
        upload.output = Native.createUpload(store.storage(), utf8(url));
        return upload;
    }

    /** Reads the tail, if there is one. An aborted upload that had no part is begun again. */
    public static Upload adopt(ObjectStore store, String url, UploadState state, String tailUrl)
            throws IOException {
        Upload upload = new Upload();
        Call.run(
                0,
                token ->
                        upload.output =
                                Native.adoptUpload(
                                        store.storage(),
                                        utf8(url),
                                        utf8(state.id),
                                        utf8(state.etags),
                                        state.partBytes,
                                        utf8(tailUrl),
                                        state.tailBytes,
                                        token));
        return upload;
    }

    public void write(byte[] data, int offset, int length) throws IOException {
        Native.checkRange(data, offset, length);
        long token = enter();
        try {
            Native.write(output, data, offset, length, token);
        } finally {
            leave();
        }
    }

    /**
     * Makes all that was written durable, and publishes none of it.
     *
     * @param tailUrl where the bytes after the last whole part go; with null, they end the file
     */
    public UploadState export(String tailUrl) throws IOException {
        long[] sizes = new long[2];
        List<String> texts = new ArrayList<>();
        long token = enter();
        try {
            for (byte[] text : Native.exportUpload(output, utf8(tailUrl), sizes, token)) {
                texts.add(new String(text, UTF_8));
            }
        } finally {
            leave();
        }
        return new UploadState(texts.get(0), texts.subList(1, texts.size()), sizes[0], sizes[1]);
    }

    /** Publishes the file. Fails if the upload was completed or aborted before. */
    public void finish() throws IOException {
        long token = enter();
        try {
            Native.publish(output, true, token);
        } finally {
            leave();
        }
    }

    @Override
    void free() {
        Native.detachUpload(output);
    }
}
