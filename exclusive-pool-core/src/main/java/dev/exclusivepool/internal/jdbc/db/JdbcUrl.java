package dev.exclusivepool.internal.jdbc.db;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.exclusivepool.internal.engine.runtime.Secrets;
import java.net.URLDecoder;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * A JDBC URL and the driver's properties, with the user and password taken out, since drivers let those outrank the
 * ones that they are passed. What it cannot read is left for the driver to judge. No error from here quotes the URL.
 */
public final class JdbcUrl {
    private static final Set<String> USER_KEYS = Set.of("user", "username", "uid");
    private static final Set<String> PASSWORD_KEYS = Set.of("password", "pwd");
    private static final Pattern USER_INFO = Pattern.compile("([^/?;]*//)([^:/?;@]*)(?::([^/?;]*))?@(.*)");
    private static final Pattern LOGIN_FOR_EACH_HOST = Pattern.compile("[^/?;]*//[^/?;]*@[\\w.:-]+,[^/?;]*@");
    /** A password with a slash or question mark in it would otherwise pass for the port and the path. */
    private static final Pattern STRAY_LOGIN = Pattern.compile("[^/?;@]*//[^:/?;@\\[]*:(?!\\d+[/?;,]|//)[^=]*@");
    /** As in MySQL's descriptions of hosts, and in Teradata's list. */
    private static final Pattern LOGIN_IN_ADDRESS = Pattern.compile("(?i)[(,&/:]\\s*(user|uid|password|pwd)\\s*=");

    private static final Pattern SECRET_IN_ADDRESS = Pattern.compile("(?:" + Secrets.KEY + ")\\w*\\s*=|//.*@");

    private static final Pattern AFTER_AMPERSAND = Pattern.compile("([?&])([^=&]*)(?:=([^&]*))?");
    /** A value is in SQL Server's braces, or may have H2's escaped semicolons. DB2 begins its list with a colon. */
    private static final Pattern AFTER_SEMICOLON =
            Pattern.compile("([;:])([^=;]*)(?:=(\\s*\\{(?:[^}]|}})*+}|(?:\\\\;|[^;])*+))?");

    private static final Pattern FIRST_OPTION = Pattern.compile("[?;]|^[^(?;]*?(:)(?=\\w+\\s*=)");

    public final Database database;
    /** The URL up to its options. It may hold a secret, unlike {@link #toString}. */
    public final String address;

    /** What the driver is given, once {@code {node}} is filled in. */
    public final String text;

    /** Whether a login stands where it cannot be taken out, so that the driver uses no other. */
    public final boolean keepsLogin;

    private final Map<String, String> options = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
    private final List<String> secrets = new ArrayList<>();

    private String userKey = "user";
    private String passwordKey = "password";
    private @Nullable String user;
    private @Nullable String password;

    public JdbcUrl(String given) {
        this(given, Map.of());
    }

    /** The URL's options outrank the properties, which count as options too. */
    public JdbcUrl(String given, Map<String, String> properties) {
        properties.forEach((key, value) -> note(key, value, value));
        String url = given.strip();
        database = Databases.ofUrl(url);
        boolean loginForEachHost = LOGIN_FOR_EACH_HOST.matcher(url).lookingAt();
        if (!loginForEachHost) {
            url = withoutLogin(url);
            if (!database.isEmbedded(url) && STRAY_LOGIN.matcher(url).lookingAt()) {
                throw new IllegalArgumentException("url has an @ that is not between a login and a host: set user-id"
                        + " and password instead, or percent-encode the special characters");
            }
        }
        Matcher first = FIRST_OPTION.matcher(url);
        int split = first.find() ? first.end() - 1 : url.length();
        address = url.substring(0, split);
        keepsLogin = loginForEachHost || LOGIN_IN_ADDRESS.matcher(address).find();
        text = address + readOptions(url.substring(split));
    }

    public static boolean isLoginKey(String key) {
        String name = key.strip().toLowerCase(Locale.ROOT);
        return USER_KEYS.contains(name) || PASSWORD_KEYS.contains(name);
    }

    private void note(String key, String raw, String value) {
        if (Secrets.KEY.matcher(key).find() && !value.matches("(?i)true|false")) {
            secrets.addAll(List.of(raw, value));
        }
        if (USER_KEYS.contains(key.toLowerCase(Locale.ROOT))) {
            user = value;
            userKey = key;
        } else if (isLoginKey(key)) {
            password = value;
            passwordKey = key;
        } else {
            options.put(key, value);
        }
    }

    private String withoutLogin(String url) {
        Pattern own = database.loginInUrl();
        boolean encoded = own == null || !own.matcher(url).matches();
        Matcher login = (own == null || encoded ? USER_INFO : own).matcher(url);
        if (!login.matches()) {
            return url;
        }
        user = encoded ? decode(login.group(2).replace("+", "%2B")) : login.group(2);
        String secret = login.group(3);
        if (secret != null) {
            password = encoded ? decode(secret.replace("+", "%2B")) : secret.replace("\"", "");
            secrets.addAll(List.of(secret, password));
        }
        return login.group(1) + login.group(4);
    }

    /** Returns the options that stay in the URL. */
    private String readOptions(String all) {
        boolean query = all.startsWith("?");
        StringBuilder kept = new StringBuilder();
        for (Matcher option = (query ? AFTER_AMPERSAND : AFTER_SEMICOLON).matcher(all); option.find(); ) {
            String key = option.group(2).strip();
            String raw = option.group(3) == null ? "" : option.group(3);
            note(key, raw, query ? database.decodeOption(raw) : unquote(raw));
            if (!isLoginKey(key) && !key.equals(database.loginTimeoutOption())) {
                kept.append(kept.isEmpty() ? all.charAt(0) : query ? '&' : ';')
                        .append(option.group().substring(1));
            }
        }
        return kept.length() == 1 ? "" : kept.toString();
    }

    /** What is not validly encoded stands for itself. */
    public static String decode(String value) {
        try {
            return URLDecoder.decode(value, UTF_8);
        } catch (IllegalArgumentException e) {
            return value;
        }
    }

    private static String unquote(String value) {
        String stripped = value.strip();
        return stripped.startsWith("{") && stripped.endsWith("}")
                ? stripped.substring(1, stripped.length() - 1).replace("}}", "}")
                : value.replace("\\;", ";");
    }

    public @Nullable String option(String key) {
        return options.get(key);
    }

    public @Nullable String user() {
        return user;
    }

    public @Nullable String password() {
        return password;
    }

    /** The login as a driver's properties. An unknown driver may only know the keys as the application spelt them. */
    public Map<String, String> loginProperties(@Nullable String userId, @Nullable String secret) {
        Map<String, String> login = new HashMap<>();
        boolean unknown = !database.knowsAllUrls();
        List.of("user", unknown ? userKey : "user").forEach(key -> login.compute(key, (k, none) -> userId));
        List.of("password", unknown ? passwordKey : "password").forEach(key -> login.compute(key, (k, none) -> secret));
        return login;
    }

    /** Whether the data go with the last connection. */
    public boolean isInMemory() {
        return livesInItsConnection() || text.matches("(?is)jdbc:(?![^/]*:tcp:).*(:mem:|:memory:|mode=memory).*");
    }

    /** As SQLite's in-memory databases do. */
    public boolean livesInItsConnection() {
        return !database.knowsAllUrls()
                && text.matches(".*(::memory:|[?&]mode=memory).*|jdbc:" + database.scheme() + ":");
    }

    public List<String> secrets() {
        return secrets;
    }

    /** Without any option, since no list of secret ones is complete. */
    @Override
    public String toString() {
        return keepsLogin || SECRET_IN_ADDRESS.matcher(address).find()
                ? address.replaceFirst("(?s)^((?:[\\w+-]+:){0,2}).*", "$1...")
                : address;
    }
}
