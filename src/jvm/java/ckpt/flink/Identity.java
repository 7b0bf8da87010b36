package ckpt.flink;

import ckpt.binding.Storage;
import java.io.IOException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Chooses between a delegation token and a bucket's other credentials, for each call. That cannot
 * be settled earlier: a TaskManager may make its file systems before it registers and gets a token,
 * and its own configuration need not mention tokens.
 */
final class Identity implements Storage.Source {
    private static final Logger LOG = LoggerFactory.getLogger(Identity.class);
    private static final String[] PROVIDER = {"credentials-provider", "aws.credentials.provider"};
    static final String TOKEN_PROVIDER = "DynamicTemporaryAWSCredentialsProvider";

    private final String scheme;
    private final String root;
    private final Map<String, String> all;
    private final Map<String, String> options;
    private final Storage withoutToken;

    /** The credential providers that the configuration lists, without their packages. */
    private final List<String> providers;

    private final boolean takesTokens;
    private final boolean hasHadoopsRole;
    private TokenService service;
    private Storage withToken;

    /** `options` must be complete. */
    Identity(
            String scheme,
            String bucket,
            Map<String, String> all,
            Keys keys,
            Map<String, String> options)
            throws IOException {
        this.scheme = scheme;
        this.root = scheme + "://" + bucket;
        this.all = all;
        this.options = options;
        String list = keys.text(PROVIDER);
        providers =
                Arrays.asList(
                        list == null
                                ? new String[0]
                                : list.replaceAll("\\w+\\.", "").split("[\\s,]+"));
        // In Hadoop, a bucket's own list replaces the one that Flink puts the token into.
        takesTokens = !keys.isForOneBucket(PROVIDER) || providers.contains(TOKEN_PROVIDER);
        hasHadoopsRole = keys.text("assumed.role.arn") != null && !all.containsKey("ckpt.role_arn");
        checkTokensCanArrive();
        withoutToken = Storage.of(root, options, null);
    }

    private void checkTokensCanArrive() throws IOException {
        for (TokenService each : TokenService.values()) {
            if (!takesTokens || !each.schemes.contains(scheme) || !each.isConfigured(all)) {
                continue;
            }
            if (!TokenService.CKPT.isEnabled(all)) {
                throw new IOException(
                        String.format(
                                "ckpt cannot honour %saccess-key while %senabled is false",
                                each.prefix, TokenService.CKPT.prefix));
            }
            if (TokenReceiver.latest().byService.isEmpty()) {
                LOG.info(
                        "{} has no token of {} yet, and uses other credentials until then",
                        root,
                        each.serviceName);
            }
        }
    }

    @Override
    public Storage get() throws IOException {
        TokenService current = takesTokens ? TokenReceiver.latest().serviceFor(scheme) : null;
        if (current != null) {
            return withTokenOf(current);
        }
        if (providers.equals(Arrays.asList(TOKEN_PROVIDER)) && !hasKeys()) {
            throw new IOException(
                    root
                            + " may use only a delegation token, since its credentials provider is "
                            + TOKEN_PROVIDER
                            + ", and none has reached this process");
        }
        return withoutToken;
    }

    private synchronized Storage withTokenOf(TokenService current) throws IOException {
        if (current != service) {
            Map<String, String> chosen = withoutCredentials(options);
            // Hadoop's role is one more provider behind the token; the others sit on top of it.
            if (hasHadoopsRole && current == TokenService.HADOOP) {
                chosen.put("role_arn", "");
            }
            String region = current.options(all).get("region");
            if (region != null) {
                chosen.putIfAbsent("region", region);
            }
            withToken = Storage.of(root, chosen, TokenReceiver.boxOf(current));
            service = current;
            if (wouldStockPluginUseToken()) {
                LOG.info("{} uses the delegation token of {}", root, service.serviceName);
            } else {
                LOG.warn(
                        "{} uses the delegation token of {}, although that plugin would prefer its"
                                + " other credentials; to use those, remove {}*",
                        root,
                        service.serviceName,
                        service.prefix);
            }
        }
        return withToken;
    }

    private boolean wouldStockPluginUseToken() {
        int place = providers.indexOf(TOKEN_PROVIDER);
        switch (service) {
            case HADOOP:
                return place <= 0;
            case PRESTO:
                return place == 0 && !hasKeys() && !options.containsKey("role_arn");
            case NATIVE:
                return place == 0 || providers.isEmpty() && !hasKeys();
            default:
                return true;
        }
    }

    private boolean hasKeys() {
        return options.containsKey("access_key_id");
    }

    /** Empty values, unlike absent ones, also override what a config file gives. */
    static Map<String, String> withoutCredentials(Map<String, String> options) {
        Map<String, String> rest = new HashMap<>(options);
        rest.put("access_key_id", "");
        rest.put("secret_access_key", "");
        rest.put("session_token", "");
        rest.put("anonymous", "false");
        return rest;
    }
}
