package ckpt.flink;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import ckpt.binding.Authorities;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.KeyStoreException;
import java.security.cert.X509Certificate;
import java.util.Base64;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.net.ssl.TrustManager;
import javax.net.ssl.TrustManagerFactory;
import javax.net.ssl.X509TrustManager;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Has the plugin trust the authorities that Java trusts. Certificates are kept in base64. */
final class TrustStore {
    private static final Logger LOG = LoggerFactory.getLogger(TrustStore.class);
    private static final String PROPERTY = "javax.net.ssl.trustStore";
    private static final String BEGIN = "-----BEGIN CERTIFICATE-----";
    private static final String END = "-----END CERTIFICATE-----";
    private static final Pattern CERTIFICATE = Pattern.compile(BEGIN + "([^-]+)" + END);

    /** Where Debian, Red Hat, SUSE and Alpine keep theirs, as in the plugin's trust.c. */
    private static final String[] SYSTEM_BUNDLES = {
        "/etc/ssl/certs/ca-certificates.crt",
        "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
        "/etc/ssl/ca-bundle.pem",
        "/etc/ssl/cert.pem"
    };

    private static final String SYSTEM_FOLDER = "/etc/ssl/certs";

    private TrustStore() {}

    /** Sets `ca_bundle`, unless the user has chosen one or Java adds nothing to the system's. */
    static void addTo(Map<String, String> options) throws IOException {
        if (options.containsKey("ca_bundle") || Authorities.areChosen(options)) {
            return;
        }
        Set<String> trusted;
        try {
            trusted = ofJava();
        } catch (GeneralSecurityException e) {
            refuse(options, e);
            return;
        }
        if (!isNamed()) {
            Set<String> system = ofSystem();
            if (system.containsAll(trusted)) {
                return;
            }
            trusted.addAll(system);
        }
        StringBuilder pem = new StringBuilder();
        for (String each : trusted) {
            pem.append(BEGIN + "\n" + each.replaceAll(".{1,64}", "$0\n") + END + "\n");
        }
        options.put("ca_bundle", Authorities.pathOf(pem.toString()));
    }

    /** Java falls back on its default store if the named file is absent. NONE means a token's. */
    private static boolean isNamed() {
        String name = System.getProperty(PROPERTY, "");
        return name.equals("NONE") || new File(name).isFile();
    }

    private static void refuse(Map<String, String> options, Exception cause) throws IOException {
        String message =
                "ckpt cannot use Java's trust store; check "
                        + PROPERTY
                        + ", its password and its type, or set ckpt.ca_bundle: "
                        + cause.getMessage();
        if (!options.getOrDefault("endpoint", "").startsWith("http://")) {
            throw new IOException(message, cause);
        }
        LOG.warn(message);
    }

    /** Java itself chooses between the named store, jssecacerts and cacerts. */
    private static Set<String> ofJava() throws GeneralSecurityException {
        TrustManagerFactory factory =
                TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        factory.init((KeyStore) null);
        Set<String> found = new TreeSet<>();
        for (TrustManager manager : factory.getTrustManagers()) {
            if (manager instanceof X509TrustManager) {
                for (X509Certificate each : ((X509TrustManager) manager).getAcceptedIssuers()) {
                    found.add(Base64.getEncoder().encodeToString(each.getEncoded()));
                }
            }
        }
        if (found.isEmpty() && isNamed()) {
            throw new KeyStoreException("it shows no certificate");
        }
        return found;
    }

    private static Set<String> ofSystem() throws IOException {
        Set<String> found = new TreeSet<>();
        String bundle = variable("SSL_CERT_FILE", null);
        for (String path : bundle != null ? new String[] {bundle} : SYSTEM_BUNDLES) {
            if (read(new File(path), found)) {
                break;
            }
        }
        for (String folder : variable("SSL_CERT_DIR", SYSTEM_FOLDER).split(":")) {
            // OpenSSL trusts only the files that are named by a hash.
            File[] hashed =
                    new File(folder).listFiles((in, name) -> name.matches("\\p{XDigit}{8}\\.\\d+"));
            for (File file : hashed == null ? new File[0] : hashed) {
                read(file, found);
            }
        }
        return found;
    }

    private static String variable(String name, String otherwise) {
        String value = System.getenv(name);
        return value == null || value.isEmpty() ? otherwise : value;
    }

    private static boolean read(File file, Set<String> found) throws IOException {
        if (!file.canRead()) {
            return false;
        }
        Matcher each =
                CERTIFICATE.matcher(new String(Files.readAllBytes(file.toPath()), ISO_8859_1));
        while (each.find()) {
            found.add(each.group(1).replaceAll("\\s", ""));
        }
        return true;
    }
}
