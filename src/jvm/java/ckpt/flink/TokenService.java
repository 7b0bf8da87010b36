package ckpt.flink;

import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The names under which delegation tokens are configured, and the schemes that each is for. */
enum TokenService {
    CKPT("s3-ckpt", "s3", "s3a", "s3p"),
    HADOOP("s3-hadoop", "s3", "s3a"),
    PRESTO("s3-presto", "s3", "s3p"),
    NATIVE("s3-native", "s3", "s3a");

    final String serviceName;
    final String prefix;
    final List<String> schemes;

    TokenService(String serviceName, String... schemes) {
        this.serviceName = serviceName;
        this.prefix = "security.delegation.token.provider." + serviceName + ".";
        this.schemes = Arrays.asList(schemes);
    }

    /** False if Flink would not load a provider of this name. */
    boolean isEnabled(Map<String, String> all) {
        return !value(all, "security.delegation.tokens.enabled").equalsIgnoreCase("false")
                && !value(all, prefix + "enabled").equalsIgnoreCase("false");
    }

    /** Those of its three settings that are given, as the plugin's options. */
    Map<String, String> options(Map<String, String> all) {
        Map<String, String> options = new LinkedHashMap<>();
        if (isEnabled(all)) {
            options.put("region", value(all, prefix + "region"));
            options.put("access_key_id", value(all, prefix + "access-key"));
            options.put("secret_access_key", value(all, prefix + "secret-key"));
            options.values().removeIf(String::isEmpty);
        }
        return options;
    }

    /** The stock providers too get no token unless all three settings are given. */
    boolean isConfigured(Map<String, String> all) {
        return options(all).size() == 3;
    }

    private static String value(Map<String, String> all, String name) {
        return all.getOrDefault(name, "").trim();
    }
}
