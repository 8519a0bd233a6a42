package dev.exclusivepool.internal.jdbc.db;

import java.util.Locale;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Which server a URL reaches, or how a node's name goes into it. One server has one name, with its port. */
public final class Nodes {
    public static final String PLACEHOLDER = "{node}";

    private static final String HOST = "(\\[[0-9a-f:.]+(?:%[\\w.-]+)?]|[\\w][\\w.-]*)";
    /** Nothing here can end the host part of a URL or begin an option. */
    private static final Pattern NODE = Pattern.compile(HOST + "(?::(\\d{1,5}))?");

    /** SQL Server's host and instance, whose port the server's browser tells. */
    private static final Pattern NAMED_INSTANCE = Pattern.compile(HOST + "\\\\[\\w$#]+");
    /** Cloud SQL's project, region and instance, or AlloyDB's path. */
    private static final Pattern CLOUD_INSTANCE = Pattern.compile("[\\w.-]+([:/][\\w.-]+)+");

    private static final Pattern DIRECTORY_NAME = Pattern.compile("@(ldaps?://\\S+)");
    private static final Pattern AUTHORITY = Pattern.compile("(?://|@(?:tcps?:)?(?://)?)([^/]*)");
    private static final Pattern DESCRIBED_HOST = Pattern.compile("\\bhost\\s*=\\s*([^\\s,)]+)");
    private static final Pattern DESCRIBED_PORT = Pattern.compile("\\bport\\s*=\\s*(\\d+)");

    private final JdbcUrl url;
    /** The port of a node that names none; null where nodes are not hosts. */
    private final @Nullable String defaultPort;
    /** The part of the URL that a node replaces. */
    private final String placeholder;

    /** The one node that the URL reaches, or null if it has {@code {node}}. */
    public final @Nullable String fixed;
    /** What a node's name may be apart from a host and a port. */
    private final @Nullable Pattern otherNames;

    /** How many hosts the driver may try in one login. */
    public final int hosts;

    public Nodes(JdbcUrl url) {
        this.url = url;
        String address = url.address.toLowerCase(Locale.ROOT);
        Matcher found = AUTHORITY.matcher(address);
        boolean embedded = url.database.isEmbedded(address);
        String authority = !embedded && found.find() ? found.group(1) : null;
        if (authority == null && !url.database.hostOptions().isEmpty()) {
            authority = "";
        }
        String usualPort = authority == null ? null : usualPort(address);
        // SQL Server's driver passes a socket factory nothing but its one argument.
        String cloud = String.valueOf(url.option("socketFactoryClass")).startsWith("com.google.cloud.")
                ? firstOption("socketFactoryConstructorArg")
                : firstOption("cloudSqlInstance", "alloydbInstanceName");
        otherNames = cloud != null ? CLOUD_INSTANCE : url.database.hasNamedInstances() ? NAMED_INSTANCE : null;
        hosts = authority == null ? 1 : countHosts(authority);
        if (!url.text.contains(PLACEHOLDER)) {
            placeholder = PLACEHOLDER;
            defaultPort = usualPort;
            Matcher directory = DIRECTORY_NAME.matcher(address);
            String name = cloud != null ? cloud : directory.find() ? directory.group(1) : null;
            fixed = name != null ? plain(name) : authority == null ? embeddedName() : server(authority);
            return;
        }
        fixed = null;
        String server = cloud != null ? cloud : authority;
        if (server != null && url.database.knowsAllUrls() && !server.contains(PLACEHOLDER)) {
            throw new IllegalArgumentException("url has {node} outside its host, but a node is a server: two databases"
                    + " on one server are one node. Give each database its own user with a url, or its own pool");
        }
        Matcher whole = Pattern.compile("\\{node}(?::(\\d+))?").matcher(Objects.requireNonNullElse(authority, ""));
        boolean isHost = whole.matches();
        placeholder = isHost ? whole.group() : PLACEHOLDER;
        defaultPort = !isHost ? null : whole.group(1) != null ? whole.group(1) : usualPort;
    }

    private @Nullable String usualPort(String address) {
        String given = firstOption("PGPORT", "port", "portNumber");
        return given != null ? given : url.database.defaultPort(address);
    }

    /** A DNS service record may stand for any number. */
    private int countHosts(String authority) {
        String list = url.database.hostOptions().stream()
                .map(url::option)
                .filter(Objects::nonNull)
                .findFirst()
                .orElse(authority)
                .replaceAll("\\([^)]*\\)", "");
        return url.address.contains("+srv:") ? 2 : list.split(",", -1).length;
    }

    /** Of several hosts the driver picks one, and all are counted under the first. */
    private String server(String authority) {
        Matcher host = DESCRIBED_HOST.matcher(authority);
        Matcher port = DESCRIBED_PORT.matcher(authority);
        String first;
        if (host.find()) {
            String name = host.group(1).matches("[^\\[]*:.*") ? "[" + host.group(1) + "]" : host.group(1);
            first = port.find() ? name + ":" + port.group(1) : name;
        } else {
            // MySQL's driver takes a list in brackets, and an empty port.
            first = authority
                    .replaceFirst("^[^@]*@", "")
                    .split(",", -1)[0]
                    .strip()
                    .replaceAll("^\\[(?!.*])|:$", "");
        }
        String named = firstOption(url.database.hostOptions().toArray(String[]::new));
        if (first.isEmpty() || first.startsWith(":") || named != null) {
            String name = named != null ? named : Objects.requireNonNullElse(firstOption("serverName"), "localhost");
            first = name.toLowerCase(Locale.ROOT) + first.replaceFirst("^.*?(:\\d+)?$", "$1");
        }
        String instance = firstOption("instanceName", "instance");
        if (otherNames != null && !first.matches(".*:\\d+") && firstOption("port", "portNumber") == null) {
            // A port outranks an instance's name.
            first = instance == null || first.contains("\\") ? first : first + "\\" + instance;
            if (first.contains("\\")) {
                return plain(first);
            }
        }
        Matcher node = NODE.matcher(first.replaceFirst("\\\\[^:]*", ""));
        if (node.matches() && hasValidPort(node)) {
            return withPort(node);
        }
        if (!url.database.knowsAllUrls()) {
            // Oracle's SID may follow.
            return node.lookingAt() && hasValidPort(node) ? withPort(node) : "default";
        }
        if (first.contains("(")) {
            // A local socket or a pipe.
            return "localhost";
        }
        if (!first.contains(":") || first.matches(".*[^\\w.:-].*:\\d{1,5}")) {
            // Only the driver can judge it, such as a name outside ASCII.
            return plain(first);
        }
        throw new IllegalArgumentException("url has no valid host and port: write them like //db.example.com:"
                + Objects.requireNonNullElse(defaultPort, "5432") + "/");
    }

    private @Nullable String firstOption(String... keys) {
        for (String key : keys) {
            String value = url.option(key);
            if (value != null && !value.isBlank()) {
                return value.split("[,?]", -1)[0].strip();
            }
        }
        return null;
    }

    private String embeddedName() {
        return plain(url.toString()
                .replaceFirst("(?i)^jdbc:(.*?" + url.database.scheme() + ":|[\\w-]+:)((mem|memory|file):)?", ""));
    }

    private static String plain(String given) {
        String name = given.toLowerCase(Locale.ROOT).replaceAll("[\\p{Cntrl}\\s,]", "_");
        return name.isEmpty() ? "default" : name.substring(Math.max(0, name.length() - 200));
    }

    public String canonical(String given) {
        String name = given.strip().toLowerCase(Locale.ROOT);
        if (name.equals(fixed)
                || (otherNames != null && otherNames.matcher(name).matches())) {
            return name;
        }
        boolean bareIpv6 = name.matches("[0-9a-f.]*:[0-9a-f.]*:[0-9a-f:.]*");
        Matcher node = NODE.matcher(bareIpv6 ? "[" + name + "]" : name);
        if (!node.matches() || !hasValidPort(node) || name.contains("..")) {
            throw new IllegalArgumentException("A node is a host with an optional port from 1 to 65535, like db1:5432"
                    + " or [::1]:5432, or a name of letters, digits, dots, hyphens and underscores");
        }
        return withPort(node);
    }

    /** The URL of a node that {@link #canonical} has passed. */
    public String urlOf(String node) {
        return url.text.replace(placeholder, node).replace(PLACEHOLDER, node);
    }

    private static boolean hasValidPort(Matcher node) {
        int port = node.group(2) == null ? 1 : Integer.parseInt(node.group(2));
        return port >= 1 && port <= 65535;
    }

    private String withPort(Matcher node) {
        String port = node.group(2) == null
                ? defaultPort
                : Integer.valueOf(node.group(2)).toString();
        return port == null ? node.group(1) : node.group(1) + ":" + port;
    }
}
