package ckpt.flink;

import ckpt.binding.KeyBox;
import ckpt.binding.SessionKeys;
import java.io.IOException;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.security.token.DelegationTokenReceiver;

/**
 * Keeps the tokens that reach this process. Flink offers no way to the file systems but statics.
 */
public final class TokenReceiver implements DelegationTokenReceiver {
    private static final Map<TokenService, KeyBox> BOXES = new ConcurrentHashMap<>();
    private static volatile Tokens latest = new Tokens();

    @Override
    public String serviceName() {
        return TokenService.CKPT.serviceName;
    }

    @Override
    public void init(Configuration configuration) {}

    @Override
    public void onNewTokensObtained(byte[] bytes) throws IOException {
        keep(Tokens.fromBytes(bytes));
    }

    private static synchronized void keep(Tokens tokens) throws IOException {
        for (Map.Entry<TokenService, SessionKeys> entry : tokens.byService.entrySet()) {
            KeyBox box = BOXES.get(entry.getKey());
            if (box == null) {
                BOXES.put(entry.getKey(), new KeyBox(entry.getValue()));
            } else {
                box.replace(entry.getValue());
            }
        }
        latest = tokens;
    }

    static Tokens latest() {
        return latest;
    }

    /** For a service that {@link #latest} has had. */
    static KeyBox boxOf(TokenService service) {
        return BOXES.get(service);
    }
}
