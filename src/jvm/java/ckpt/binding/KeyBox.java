package ckpt.binding;

import java.io.IOException;
import java.util.Arrays;

/**
 * Holds keys for storages to sign with, until the process ends. They notice new ones in seconds.
 */
public final class KeyBox {
    final long address;

    public KeyBox(SessionKeys first) throws IOException {
        NativeCode.load();
        address = Native.putKeys(0, texts(first));
    }

    public synchronized void replace(SessionKeys keys) throws IOException {
        Native.putKeys(address, texts(keys));
    }

    private static byte[][] texts(SessionKeys keys) throws IOException {
        return Native.utf8(Arrays.asList(keys.id, keys.secret, keys.token));
    }
}
