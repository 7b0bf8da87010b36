package ckpt.flink;

import java.io.IOException;
import java.net.URLEncoder;
import java.util.Locale;
import java.util.Map;
import java.util.StringJoiner;
import java.util.function.Function;
import java.util.regex.Pattern;
import org.apache.flink.util.TimeUtils;

/**
 * Translates the settings for credentials, encryption and proxies. An unknown security setting is
 * refused, not ignored.
 */
final class Security {
    private static final Pattern SECURITY_KEY =
            Pattern.compile(
                    "(?i)encrypt|credential|secret|password|token|security|access.?(key|point|grant)"
                            + "|\\b(sse|cse|kms|iam|sts|role|acl|ssl(?!.channel.mode)|tls|fips|proxy|sign(er|ing|ature))\\b");
    private static final Pattern READS_KEYS_FROM_ENVIRONMENT =
            Pattern.compile(
                    "Default(AWSCredentialsProviderChain|CredentialsProvider)|EnvironmentVariableCredentialsProvider|AssumedRoleCredentialProvider");
    private static final Pattern OTHER_STOCK_PROVIDER =
            Pattern.compile(
                    "(WebIdentityToken(File)?|InstanceProfile|IAMInstance|Container|Profile|SystemPropert(y|ies)|Static"
                            + "|(Simple|(Dynamic)?Temporary)AWS)CredentialsProvider|EC2ContainerCredentialsProviderWrapper");
    private static final Pattern STOCK_PACKAGE =
            Pattern.compile(
                    "(com\\.amazonaws|software\\.amazon\\.awssdk|org\\.apache\\.(hadoop|flink))\\.(\\w+\\.)*");

    private final Keys keys;
    private final Map<String, String> options;

    private Security(Keys keys, Map<String, String> options) {
        this.keys = keys;
        this.options = options;
    }

    /** Call this last: it refuses any security key that has not been taken by then. */
    static void take(Keys keys, Map<String, String> options) throws IOException {
        Security security = new Security(keys, options);
        security.takeIdentity();
        security.takeOldVariables();
        security.takeRole();
        security.takeEncryption();
        security.takeProxy();
        security.put("acl", keys.take(Security::acl, "upload-acl-type", "acl.default"));
        keys.take(Security::signer, "signer-type", "signing-algorithm");
        for (String name : keys.untaken(false)) {
            if (SECURITY_KEY.matcher(name).find()) {
                throw new IOException(
                        "ckpt cannot honour " + name + ", and will not ignore a security setting");
            }
        }
    }

    private void put(String option, String value) {
        if (value != null) {
            options.put(option, value);
        }
    }

    private void takeIdentity() throws IOException {
        put("access_key_id", keys.text("access-key", "access.key"));
        put("secret_access_key", keys.text("secret-key", "secret.key"));
        put("session_token", keys.text("session-token", "session.token"));
        if (!options.containsKey("access_key_id")
                && System.getProperty("aws.accessKeyId") != null) {
            put("access_key_id", System.getProperty("aws.accessKeyId"));
            put(
                    "secret_access_key",
                    System.getProperty("aws.secretAccessKey", System.getProperty("aws.secretKey")));
            put("session_token", System.getProperty("aws.sessionToken"));
        }
        put(
                "anonymous",
                keys.take(this::anonymity, "credentials-provider", "aws.credentials.provider"));
        keys.take(
                value ->
                        Keys.parseFlag(value)
                                ? anonymity("InstanceProfileCredentialsProvider")
                                : null,
                "use-instance-credentials");
    }

    /** Version 1 of the SDK, which presto and Hadoop use, has other names for the two variables. */
    private void takeOldVariables() {
        String id = variable("AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY");
        boolean hasOldName = !variable("AWS_ACCESS_KEY", "AWS_SECRET_KEY").isEmpty();
        if (hasOldName
                && !id.isEmpty()
                && !options.containsKey("access_key_id")
                && !options.containsKey("anonymous")) {
            put("access_key_id", id);
            put("secret_access_key", variable("AWS_SECRET_KEY", "AWS_SECRET_ACCESS_KEY"));
            put("session_token", System.getenv("AWS_SESSION_TOKEN"));
        }
    }

    private static String variable(String name, String otherName) {
        String value = System.getenv().getOrDefault(name, "");
        return value.isEmpty() ? System.getenv().getOrDefault(otherName, "") : value;
    }

    /**
     * Checks a list of credential provider classes, and gives "true" if it asks for anonymous
     * access. The classes are never run: the plugin's own chain covers the stock ones, and any
     * other is refused.
     */
    private String anonymity(String providers) {
        boolean allowsEnvironment = options.containsKey("access_key_id");
        String[] names = providers.split("[\\s,]+");
        for (String provider : names) {
            String name = STOCK_PACKAGE.matcher(provider).replaceFirst("");
            if (name.matches("Anonymous(AWS)?CredentialsProvider") && names.length == 1) {
                return "true";
            } else if (READS_KEYS_FROM_ENVIRONMENT.matcher(name).matches()) {
                allowsEnvironment = true;
            } else if (!OTHER_STOCK_PROVIDER.matcher(name).matches()) {
                throw new IllegalArgumentException(
                        "it cannot run "
                                + provider
                                + "; a profile's credential_process can stand in for it");
            }
        }
        // Alone, the token's provider leaves nothing for the variable to stand in for.
        allowsEnvironment |= names.length == 1 && providers.endsWith(Identity.TOKEN_PROVIDER);
        if (!allowsEnvironment
                && !System.getenv().getOrDefault("AWS_ACCESS_KEY_ID", "").isEmpty()) {
            throw new IllegalArgumentException(
                    "AWS_ACCESS_KEY_ID is set, and would be used instead");
        }
        return null;
    }

    private void takeRole() throws IOException {
        put("role_arn", keys.text("iam-role", "assume-role.arn", "assumed.role.arn"));
        put(
                "role_external_id",
                keys.text("external-id", "assume-role.external-id", "assumed.role.external.id"));
        put(
                "role_session_name",
                keys.text(
                        "iam-role-session-name",
                        "assume-role.session-name",
                        "assumed.role.session.name"));
        put(
                "role_duration",
                keys.take(
                        value ->
                                value.matches("\\d+")
                                        ? value + "s"
                                        : TimeUtils.parseDuration(value).toMillis() + "ms",
                        "assume-role.session-duration",
                        "assumed.role.session.duration"));
        put("sts_endpoint", keys.text("assumed.role.sts.endpoint"));
    }

    private void takeEncryption() throws IOException {
        String kind =
                keys.take(
                        Security::encryption,
                        "sse.type",
                        "server-side-encryption-algorithm",
                        "encryption.algorithm");
        String key =
                keys.text(
                        "sse.kms-key-id",
                        "sse.kms.key-id",
                        "server-side-encryption.key",
                        "encryption.key");
        String context =
                keys.take(
                        Security::contextAsJson,
                        "sse.kms.encryption-context",
                        "encryption.context");
        if (keys.flag(kind != null || key != null || context != null, "sse.enabled")) {
            put("sse", kind != null ? kind : "s3");
            put("sse_kms_key_id", key);
            put("sse_kms_context", context);
        }
    }

    private static String encryption(String value) {
        switch (value.toLowerCase(Locale.ROOT)) {
            case "none":
                return "default";
            case "s3":
            case "sse-s3":
            case "aes256":
                return "s3";
            case "kms":
            case "sse-kms":
            case "aws:kms":
                return "kms";
            default:
                throw new IllegalArgumentException("it has SSE-S3 and SSE-KMS only");
        }
    }

    /** Hadoop writes `a=b,c=d`, and Flink `a:b,c:d` or `{a: b, c: d}`. */
    private static String contextAsJson(String value) {
        StringJoiner json = new StringJoiner(",", "{", "}");
        for (String pair : value.replaceAll("^\\{|}$", "").split(",")) {
            String[] parts =
                    pair.split(pair.contains(": ") ? ": " : pair.contains("=") ? "=" : ":", 2);
            if (parts.length < 2) {
                throw new IllegalArgumentException("it must be a list of name=value");
            }
            json.add(quoted(parts[0]) + ":" + quoted(parts[1]));
        }
        return json.toString();
    }

    private static String quoted(String text) {
        return '"'
                + text.trim().replaceAll("^(['\"])(.*)\\1$", "$2").replaceAll("[\"\\\\]", "\\\\$0")
                + '"';
    }

    private void takeProxy() throws IOException {
        String host = keys.text("proxy.host");
        if (host == null) {
            boolean isPlain = options.getOrDefault("endpoint", "").startsWith("http://");
            takeJvmProxy(isPlain ? "http" : "https", options);
            return;
        }
        put(
                "proxy",
                proxyUrl(
                        keys.flag(false, "proxy.ssl.enabled"),
                        host,
                        keys.text("proxy.port"),
                        keys.text("proxy.username"),
                        keys.text("proxy.password")));
    }

    /** Takes the proxy that the system properties give for `scheme`, if any. */
    static void takeJvmProxy(String scheme, Map<String, String> options) throws IOException {
        Function<String, String> property = name -> System.getProperty(scheme + ".proxy" + name);
        if (property.apply("Host") == null) {
            return;
        }
        options.put(
                "proxy",
                proxyUrl(
                        false,
                        property.apply("Host"),
                        property.apply("Port"),
                        property.apply("User"),
                        property.apply("Password")));
        options.put(
                "no_proxy",
                System.getProperty("http.nonProxyHosts", "").replace("*.", "").replace('|', ','));
    }

    private static String proxyUrl(
            boolean usesTls, String host, String port, String user, String password)
            throws IOException {
        String login =
                user == null
                        ? ""
                        : escaped(user) + ":" + escaped(password == null ? "" : password) + "@";
        return (usesTls ? "https://" : "http://")
                + login
                + host
                + ":"
                + (port != null ? port : usesTls ? "443" : "80");
    }

    private static String escaped(String text) throws IOException {
        return URLEncoder.encode(text, "UTF-8").replace("+", "%20");
    }

    /**
     * Gives null for "private": it is the default, and a bucket with ACLs disabled rejects the
     * header.
     */
    private static String acl(String value) {
        String name =
                value.replaceAll("([a-z])([A-Z])", "$1-$2")
                        .replace('_', '-')
                        .toLowerCase(Locale.ROOT);
        return name.equals("private") ? null : name;
    }

    private static String signer(String value) {
        if (!value.matches("AWS(S3V)?4SignerType")) {
            throw new IllegalArgumentException("it signs with Signature Version 4 only");
        }
        return value;
    }
}
