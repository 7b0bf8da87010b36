package common;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;

/** The other end of harness/jvm.py: each line of input calls a public method, on a new thread. */
public final class Puppet {
    private static final PrintStream OUT =
            new PrintStream(new FileOutputStream(FileDescriptor.out), true, UTF_8);

    private Puppet() {}

    public static void event(String text) {
        OUT.println(text.replace('\n', ' '));
    }

    public static String describe(Throwable failure) {
        return failure + (failure.getCause() == null ? "" : "; " + describe(failure.getCause()));
    }

    public static Map<String, String> pairs(String[] settings) {
        Map<String, String> pairs = new LinkedHashMap<>();
        for (String setting : settings) {
            pairs.put(setting.split("=", 2)[0], setting.split("=", 2)[1]);
        }
        return pairs;
    }

    public static void serve(Object host) throws IOException {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split("\t", -1);
            String[] arguments = Arrays.copyOfRange(words, 2, words.length);
            new Thread(() -> event("reply " + words[0] + " " + call(host, words[1], arguments)))
                    .start();
        }
        System.exit(0);
    }

    public static String call(Object host, String name, String[] arguments) {
        try {
            Method method =
                    Arrays.stream(host.getClass().getMethods())
                            .filter(each -> each.getName().equals(name))
                            .findAny()
                            .get();
            Object result =
                    method.invoke(host, method.isVarArgs() ? new Object[] {arguments} : arguments);
            return "ok " + (result == null ? "" : result);
        } catch (InvocationTargetException e) {
            e.getCause().printStackTrace();
            return "error " + describe(e.getCause());
        } catch (ReflectiveOperationException | RuntimeException e) {
            return "error " + e;
        }
    }
}
