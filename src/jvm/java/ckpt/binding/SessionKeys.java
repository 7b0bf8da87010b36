package ckpt.binding;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.util.Map;

/** Temporary AWS keys. */
public final class SessionKeys {
    public final String id;
    public final String secret;
    public final String token;

    /** Unix time, or 0 for never. */
    public final long expiresMs;

    public SessionKeys(String id, String secret, String token, long expiresMs) {
        this.id = id;
        this.secret = secret;
        this.token = token;
        this.expiresMs = expiresMs;
    }

    /** Asks STS, with the credentials that the plugin's `options` lead to. */
    public static SessionKeys obtain(Map<String, String> options) throws IOException {
        long storage = Native.openStorage(null, null, options);
        try {
            byte[][] texts = new byte[3][];
            long expiresMs = Native.sessionKeys(storage, texts);
            return new SessionKeys(
                    new String(texts[0], UTF_8),
                    new String(texts[1], UTF_8),
                    new String(texts[2], UTF_8),
                    expiresMs);
        } finally {
            Native.closeStorage(storage);
        }
    }
}
