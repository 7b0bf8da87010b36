package ckpt.flink;

import ckpt.binding.SessionKeys;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.util.EnumMap;
import java.util.Map;

/** The session keys that a JobManager sends out at one time, for each configured service. */
final class Tokens {
    private static final int FORMAT = 1;

    final Map<TokenService, SessionKeys> byService = new EnumMap<>(TokenService.class);

    /**
     * The service whose keys `scheme` uses, or null for none.
     *
     * @throws IOException if two stock plugins would serve the scheme with different identities
     */
    TokenService serviceFor(String scheme) throws IOException {
        if (byService.containsKey(TokenService.CKPT)) {
            return TokenService.CKPT;
        }
        TokenService chosen = null;
        for (TokenService each : byService.keySet()) {
            if (!each.schemes.contains(scheme)) {
                continue;
            }
            if (chosen == null) {
                chosen = each;
            } else if (!byService.get(each).id.equals(byService.get(chosen).id)) {
                throw new IOException(
                        String.format(
                                "ckpt cannot tell whether %s:// is to use %saccess-key or"
                                        + " %saccess-key; remove one, or set the keys under %s*",
                                scheme, chosen.prefix, each.prefix, TokenService.CKPT.prefix));
            }
        }
        return chosen;
    }

    byte[] toBytes() throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        DataOutputStream out = new DataOutputStream(bytes);
        out.writeByte(FORMAT);
        out.writeByte(byService.size());
        for (Map.Entry<TokenService, SessionKeys> entry : byService.entrySet()) {
            out.writeUTF(entry.getKey().name());
            out.writeUTF(entry.getValue().id);
            out.writeUTF(entry.getValue().secret);
            out.writeUTF(entry.getValue().token);
            out.writeLong(entry.getValue().expiresMs);
        }
        return bytes.toByteArray();
    }

    static Tokens fromBytes(byte[] bytes) throws IOException {
        DataInputStream in = new DataInputStream(new ByteArrayInputStream(bytes));
        if (in.readByte() != FORMAT) {
            throw new IOException("the delegation tokens are from a newer release of ckpt");
        }
        Tokens tokens = new Tokens();
        for (int left = in.readByte(); left > 0; left--) {
            tokens.byService.put(
                    TokenService.valueOf(in.readUTF()),
                    new SessionKeys(in.readUTF(), in.readUTF(), in.readUTF(), in.readLong()));
        }
        return tokens;
    }
}
