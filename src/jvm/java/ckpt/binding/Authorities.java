package ckpt.binding;

import java.io.IOException;
import java.util.HashMap;
import java.util.Map;

/** Bundles of certificate authorities, for the plugin's option `ca_bundle`. */
public final class Authorities {
    private static final Map<String, String> PATHS = new HashMap<>();

    private Authorities() {}

    /** Whether an option, the config file, a variable or a profile names a bundle. */
    public static boolean areChosen(Map<String, String> options) throws IOException {
        long storage = Native.openStorage(null, null, options);
        try {
            // No request is sent, and every bucket has the same bundle.
            return Native.hasBundle(storage, Native.utf8("s3://bucket"));
        } finally {
            Native.closeStorage(storage);
        }
    }

    /** The path of a file in memory that holds `pem` until the process ends. */
    public static synchronized String pathOf(String pem) throws IOException {
        String path = PATHS.get(pem);
        if (path == null) {
            NativeCode.load();
            path = "/proc/self/fd/" + Native.keepInMemory(Native.utf8(pem));
            PATHS.put(pem, path);
        }
        return path;
    }
}
