package ckpt.binding;

import java.io.IOException;

/** Makes a native call that belongs to no stream interruptible. */
final class Call extends Cancellable {
    interface Body {
        void run(long token) throws IOException;
    }

    private Call(long limitMs) {
        super(limitMs);
    }

    static void run(long limitMs, Body body) throws IOException {
        try (Call call = new Call(limitMs)) {
            long token = call.enter();
            try {
                body.run(token);
            } finally {
                call.leave();
            }
        }
    }

    @Override
    void free() {}
}
