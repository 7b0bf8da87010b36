package ckpt.binding;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.BufferedInputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/**
 * Loads the jar's two libraries for this platform. Java loads native code only from a file, and a
 * file into only one class loader. So each class loader unpacks a copy of its own, into the first
 * folder that can be written and allows execution.
 */
public final class NativeCode {
    private static final String BINDING = "ckpt_jni.so";
    private static final String PLUGIN = "ckpt_s3.so";
    private static final List<String> FILES = Arrays.asList(BINDING, PLUGIN);

    private static final Set<String> ENGINE_FOLDERS = new LinkedHashSet<>();

    /**
     * Load the binding only once, even if loading the plugin failed: the JVM could bind some
     * methods to a second copy, whose plugin pointer is NULL.
     */
    private static boolean hasBinding;

    private static boolean isLoaded;

    private NativeCode() {}

    /** Unpacks the libraries beside the jar, for an image that will have no folder to do it in. */
    public static void main(String[] arguments) throws IOException {
        checkPlatform();
        for (String name : FILES) {
            Path file = jar().resolveSibling(name);
            // A running JVM may have the old file mapped.
            Files.deleteIfExists(file);
            System.out.println(unpack(name, file.getParent()));
        }
    }

    /** Names the engine's own temporary folders, to be tried after java.io.tmpdir. */
    public static synchronized void offerFolders(String... folders) {
        Collections.addAll(ENGINE_FOLDERS, folders);
    }

    static synchronized void load() throws IOException {
        if (isLoaded) {
            return;
        }
        checkPlatform();
        Set<String> refusals = new LinkedHashSet<>();
        List<UnsatisfiedLinkError> linkErrors = new ArrayList<>();
        for (Attempt attempt : attempts()) {
            try {
                attempt.run();
                isLoaded = true;
                return;
            } catch (CkptException ofPlugin) {
                throw ofPlugin;
            } catch (IOException e) {
                refusals.add(e.toString());
            } catch (UnsatisfiedLinkError e) {
                // SELinux can refuse one folder and allow the next.
                linkErrors.add(e);
            }
        }
        throw linkErrors.isEmpty() ? noFolder(refusals) : cannotLink(linkErrors.get(0));
    }

    private interface Attempt {
        void run() throws IOException;
    }

    private static List<Attempt> attempts() {
        Set<String> folders = new LinkedHashSet<>();
        folders.add(System.getProperty("java.io.tmpdir"));
        folders.addAll(ENGINE_FOLDERS);
        Collections.addAll(folders, "/tmp", "/var/tmp", "/dev/shm");
        folders.add(System.getProperty("user.dir"));
        folders.add(System.getProperty("user.home"));

        List<Attempt> attempts = new ArrayList<>();
        folders.forEach(folder -> attempts.add(() -> unpackAndLoad(Paths.get(folder))));
        attempts.add(NativeCode::loadBesideJar);
        return attempts;
    }

    private static void unpackAndLoad(Path parent) throws IOException {
        Path folder = Files.createTempDirectory(parent, "ckpt-").toAbsolutePath();
        try {
            for (String name : FILES) {
                File file = unpack(name, folder).toFile();
                if (!file.setExecutable(true) || !file.canExecute()) {
                    throw new IOException(parent + " forbids execution");
                }
            }
            loadFrom(folder);
        } finally {
            // These may fail: NFS keeps a loaded file under another name, and so its folder.
            FILES.forEach(name -> folder.resolve(name).toFile().delete());
            folder.toFile().delete();
        }
    }

    private static void loadBesideJar() throws IOException {
        for (String name : FILES) {
            Path file = jar().resolveSibling(name);
            if (!isPacked(name, file)) {
                throw new IOException(file + " was unpacked from another jar");
            }
        }
        loadFrom(jar().getParent());
    }

    private static void loadFrom(Path folder) throws IOException {
        if (!hasBinding) {
            System.load(folder.resolve(BINDING).toString());
            hasBinding = true;
        }
        String chosen = System.getenv("CKPT_PLUGIN");
        boolean isChosen = chosen != null && !chosen.isEmpty();
        Native.loadPlugin(Native.utf8(isChosen ? chosen : folder.resolve(PLUGIN).toString()));
    }

    private static Path jar() throws IOException {
        try {
            return Paths.get(
                    NativeCode.class.getProtectionDomain().getCodeSource().getLocation().toURI());
        } catch (URISyntaxException | RuntimeException e) {
            throw new IOException("the jar is not a file of its own", e);
        }
    }

    /** The jar's folders are named as configure names processors. */
    private static String resource(String name) {
        String processor =
                System.getProperty("os.arch").replace("amd64", "x86_64").replace("ppc", "powerpc");
        return "linux-" + processor + "/" + name;
    }

    private static Path unpack(String name, Path folder) throws IOException {
        try (InputStream packed = NativeCode.class.getResourceAsStream(resource(name))) {
            Files.copy(packed, folder.resolve(name));
        }
        return folder.resolve(name);
    }

    private static boolean isPacked(String name, Path file) throws IOException {
        try (InputStream found = new BufferedInputStream(Files.newInputStream(file));
                InputStream packed =
                        new BufferedInputStream(
                                NativeCode.class.getResourceAsStream(resource(name)))) {
            for (int next = packed.read(); next == found.read(); next = packed.read()) {
                if (next < 0) {
                    return true;
                }
            }
            return false;
        }
    }

    private static void checkPlatform() throws IOException {
        if (!System.getProperty("os.name").equals("Linux")
                || NativeCode.class.getResource(resource(BINDING)) == null) {
            throw new IOException(
                    "this jar of ckpt has no native code for "
                            + platform()
                            + ". The portable jar runs on Linux for x86_64 and aarch64; for another"
                            + " 64-bit Linux, build the jar there.");
        }
    }

    private static String platform() {
        return System.getProperty("os.name") + " on " + System.getProperty("os.arch");
    }

    private static IOException cannotLink(UnsatisfiedLinkError cause) throws IOException {
        String maps = new String(Files.readAllBytes(Paths.get("/proc/self/maps")), ISO_8859_1);
        return new IOException(
                "cannot load ckpt's native code for "
                        + platform()
                        + (maps.contains("/ld-musl-") ? " with musl" : "")
                        + ": "
                        + cause.getMessage()
                        + ". The portable jar needs glibc 2.34 or later; any other needs the"
                        + " libraries of the system that built it.",
                cause);
    }

    private static IOException noFolder(Set<String> refusals) {
        return new IOException(
                "ckpt found no folder for its native code that can be written and allows execution."
                        + " Set java.io.tmpdir to one, or run this when you build the image: java -cp JAR "
                        + NativeCode.class.getName()
                        + ". It tried: "
                        + String.join("; ", refusals));
    }
}
