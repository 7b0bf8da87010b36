package ckpt.binding;

import java.io.IOException;
import java.util.List;

/** Copies many objects into local files at once. */
public final class Download extends Cancellable {
    private final long storage;

    Download(long storage) {
        this.storage = storage;
    }

    public void run(List<String> urls, long[] lengths, List<String> paths) throws IOException {
        if (urls.size() != lengths.length || paths.size() != lengths.length) {
            throw new IllegalArgumentException("each URL needs one length and one path");
        }
        long token = enter();
        try {
            Native.download(storage, Native.utf8(urls), lengths, Native.utf8(paths), token);
        } finally {
            leave();
        }
    }

    @Override
    void free() {}
}
