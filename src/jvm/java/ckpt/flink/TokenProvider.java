package ckpt.flink;

import ckpt.binding.SessionKeys;
import java.io.IOException;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.security.token.DelegationTokenProvider;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Gets session keys on the JobManager, for the stock plugins' settings as well as ckpt's. It has a
 * name of its own because Flink does not start if two providers share one.
 */
public final class TokenProvider implements DelegationTokenProvider {
    private static final Logger LOG = LoggerFactory.getLogger(TokenProvider.class);

    /** The options that say how STS is reached. The keys for S3 do not apply to it. */
    private static final String[] ROUTE = {
        "sts_endpoint", "ca_bundle", "verify_tls", "proxy", "no_proxy", "config_file"
    };

    private final Set<TokenService> services = EnumSet.noneOf(TokenService.class);
    private Map<String, String> all;

    @Override
    public String serviceName() {
        return TokenService.CKPT.serviceName;
    }

    @Override
    public void init(Configuration configuration) {
        all = configuration.toMap();
        for (TokenService service : TokenService.values()) {
            if (service.isConfigured(all)) {
                services.add(service);
            } else if (!service.options(all).keySet().stream().allMatch("region"::equals)) {
                LOG.warn(
                        "ckpt gets no token for {}*: it takes region, access-key and secret-key",
                        service.prefix);
            }
        }
        if (services.contains(TokenService.CKPT)) {
            services.retainAll(EnumSet.of(TokenService.CKPT));
        }
    }

    @Override
    public boolean delegationTokensRequired() {
        return !services.isEmpty();
    }

    @Override
    public ObtainedDelegationTokens obtainDelegationTokens() throws IOException {
        // Services with one access key share a session, by which receivers know that they agree.
        Map<String, SessionKeys> byAccessKey = new HashMap<>();
        Tokens tokens = new Tokens();
        for (TokenService service : services) {
            String accessKey = service.options(all).get("access_key_id");
            if (!byAccessKey.containsKey(accessKey)) {
                byAccessKey.put(accessKey, obtain(service));
            }
            tokens.byService.put(service, byAccessKey.get(accessKey));
        }
        Optional<Long> firstExpiry =
                byAccessKey.values().stream()
                        .map(keys -> keys.expiresMs)
                        .filter(ms -> ms != 0)
                        .min(Long::compare);
        return new ObtainedDelegationTokens(tokens.toBytes(), firstExpiry);
    }

    private SessionKeys obtain(TokenService service) throws IOException {
        Map<String, String> options = Identity.withoutCredentials(service.options(all));
        options.putAll(service.options(all));
        options.put("role_arn", "");
        boolean isPlain = all.getOrDefault("ckpt.sts_endpoint", "").startsWith("http://");
        Security.takeJvmProxy(isPlain ? "http" : "https", options);
        for (String option : ROUTE) {
            if (all.containsKey("ckpt." + option)) {
                options.put(option, all.get("ckpt." + option));
            }
        }
        try {
            TrustStore.addTo(options);
            return SessionKeys.obtain(options);
        } catch (IOException e) {
            throw new IOException(
                    "ckpt got no token for " + service.prefix + "*: " + e.getMessage(), e);
        }
    }
}
