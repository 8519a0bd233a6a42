import com.sun.source.util.JavacTask;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import javax.lang.model.element.ExecutableElement;
import javax.lang.model.element.Modifier;
import javax.lang.model.element.TypeElement;
import javax.lang.model.util.ElementFilter;
import javax.lang.model.util.Elements;
import javax.tools.ToolProvider;

/**
 * Writes the JDBC methods that decide nothing. Each checks that the loan still runs, calls the driver, shows a failure
 * to the pool, and guards what it returns. The interfaces are read through the compiler, not by reflection, so that
 * the result is the same whichever JDK builds. It also writes the classes that only pass a stream's, a socket's or a
 * value's methods on.
 *
 * <p>Arguments: the Java release, and the folder to write to.
 */
public final class GenerateDelegates {
    /** A class named {@code *Delegate} is abstract, and a hand-written subclass adds the methods in {@code byHand}. */
    private record Delegate(String type, String name, String parent, Set<String> byHand) {
        Delegate(String type, String name, String parent, String... byHand) {
            this(type, name, parent, Set.of(byHand));
        }

        String field() {
            return switch (type) {
                case "Connection" -> "loan.driverConnection";
                case "DatabaseMetaData" -> "loan.driverConnection.getMetaData()";
                default -> "driver" + type;
            };
        }
    }

    private static final List<Delegate> DELEGATES = List.of(
            new Delegate(
                    "Connection",
                    "ConnectionDelegate",
                    "Holding",
                    "close",
                    "isClosed",
                    "abort",
                    "setClientInfo",
                    "getMetaData"),
            new Delegate("Statement", "StatementDelegate", "Resource", "close", "isClosed", "cancel"),
            new Delegate("PreparedStatement", "LentPreparedStatement", "LentStatement"),
            new Delegate("CallableStatement", "LentCallableStatement", "LentPreparedStatement"),
            new Delegate("ResultSet", "ResultSetDelegate", "Resource", "close", "isClosed", "getStatement"),
            new Delegate("DatabaseMetaData", "LentDatabaseMetaData", "HandleMetaData", "getConnection"),
            new Delegate("ResultSetMetaData", "LentResultSetMetaData", "Guarded"),
            new Delegate("ParameterMetaData", "LentParameterMetaData", "Guarded"),
            new Delegate("Array", "ArrayDelegate", "Guarded"),
            new Delegate("Blob", "LentBlob", "Guarded"),
            new Delegate("Clob", "LentClob", "Guarded"),
            new Delegate("NClob", "LentNClob", "LentClob"),
            new Delegate("SQLXML", "LentSQLXML", "Guarded"),
            new Delegate("Struct", "StructDelegate", "Guarded"),
            new Delegate("Ref", "LentRef", "Guarded"));

    /**
     * A subclass of {@code parent} that passes the methods of {@code type} on to a {@code target}.
     *
     * @param superArguments for the parent's constructor
     */
    private record Forwarder(String name, String type, String parent, String superArguments, Set<String> leftOut) {
        Forwarder(String name, String type, String parent, String superArguments, String... leftOut) {
            this(name, type, parent, superArguments, Set.of(leftOut));
        }

        static Forwarder stream(String type) {
            return new Forwarder("handle.Lent" + type, "java.io." + type, "java.io." + type, "");
        }

        /** A stream stops with its loan, since that of a large object reads and writes through the connection. */
        boolean isStream() {
            return type.startsWith("java.io.");
        }
    }

    private static final List<Forwarder> FORWARDERS = List.of(
            Forwarder.stream("InputStream"),
            Forwarder.stream("OutputStream"),
            Forwarder.stream("Reader"),
            Forwarder.stream("Writer"),
            new Forwarder(
                    "db.postgres.ForwardingPgArray",
                    "java.sql.Array",
                    "org.postgresql.jdbc.PgArray",
                    "null, 0, (String) null"),
            new Forwarder(
                    "db.postgres.ForwardingPgMetaData",
                    "java.sql.ResultSetMetaData",
                    "org.postgresql.jdbc.PgResultSetMetaData",
                    "null, null"),
            // A driver that found a channel would read past the socket.
            new Forwarder(
                    "net.ForwardingSocket",
                    "java.net.Socket",
                    "java.net.Socket",
                    "(java.net.SocketImpl) null",
                    "getChannel"));

    private static final String HEAD = """
            package dev.exclusivepool.internal.jdbc.%s;

            @javax.annotation.processing.Generated("GenerateDelegates")
            @org.jspecify.annotations.NullUnmarked
            @SuppressWarnings({"all", "deprecation", "UnsynchronizedOverridesSynchronized"})
            """;

    private static final String VALUES = "java\\.sql\\.(Array|Blob|N?Clob|SQLXML|Struct|Ref)";

    private GenerateDelegates() {}

    public static void main(String[] arguments) throws IOException {
        JavacTask compiler = (JavacTask) ToolProvider.getSystemJavaCompiler()
                .getTask(null, null, null, List.of("--release", arguments[0], "-proc:none"), null, null);
        Path folder = Path.of(arguments[1], "dev", "exclusivepool", "internal", "jdbc");
        for (Delegate delegate : DELEGATES) {
            write(folder, "handle." + delegate.name(), source(delegate, compiler.getElements()));
        }
        for (Forwarder forwarder : FORWARDERS) {
            write(folder, forwarder.name(), source(forwarder, compiler.getElements()));
        }
    }

    private static void write(Path folder, String name, String source) throws IOException {
        Path file = folder.resolve(name.replace('.', '/') + ".java");
        Files.createDirectories(file.getParent());
        // An untouched file spares the module a recompilation.
        if (!Files.exists(file) || !Files.readString(file).equals(source)) {
            Files.writeString(file, source);
        }
    }

    private static String source(Forwarder forwarder, Elements elements) {
        String[] name = forwarder.name().split("\\.(?=[A-Z])");
        String access = name[0].equals("net") ? "public " : "";
        StringBuilder source = new StringBuilder(HEAD.formatted(name[0]))
                .append("%sclass %s extends %s {\n".formatted(access, name[1], forwarder.parent()))
                .append("    private final %s target;\n".formatted(forwarder.type()))
                .append(forwarder.isStream() ? "    private final Loan loan;\n\n" : "\n")
                .append(
                        "    protected %s(%s%s target)%s {\n        super(%s);\n        this.target = target;\n%s    }\n"
                                .formatted(
                                        name[1],
                                        forwarder.isStream() ? "Loan loan, " : "",
                                        forwarder.type(),
                                        constructorThrows(forwarder),
                                        forwarder.superArguments(),
                                        forwarder.isStream() ? "        this.loan = loan;\n" : ""));
        TypeElement type = elements.getTypeElement(forwarder.type());
        List<ExecutableElement> methods = new ArrayList<>(ElementFilter.methodsIn(type.getEnclosedElements()));
        if (type.getKind().isInterface()) {
            type.getInterfaces()
                    .forEach(parent -> methods.addAll(ElementFilter.methodsIn(
                            elements.getTypeElement(parent.toString()).getEnclosedElements())));
        }
        for (ExecutableElement method : methods) {
            if (method.getModifiers().contains(Modifier.PUBLIC)
                    && !method.getModifiers().contains(Modifier.STATIC)
                    && !forwarder.leftOut().contains(method.getSimpleName().toString())) {
                source.append(declare(method, forward(forwarder, method)));
            }
        }
        return source.append("}\n").toString();
    }

    private static String constructorThrows(Forwarder forwarder) {
        return forwarder.type().equals("java.net.Socket")
                ? " throws java.net.SocketException"
                : forwarder.type().equals("java.sql.Array") ? " throws java.sql.SQLException" : "";
    }

    private static String forward(Forwarder forwarder, ExecutableElement method) {
        String returns = method.getReturnType().toString();
        String call = IntStream.range(0, method.getParameters().size())
                .mapToObj(i -> "p" + i)
                .collect(Collectors.joining(", ", "target." + method.getSimpleName() + "(", ");"));
        String body = returns.equals("void")
                ? call
                : returns.equals(forwarder.type()) ? call + "\nreturn this;" : "return " + call;
        if (!forwarder.isStream()) {
            return body;
        }
        boolean silent =
                method.getThrownTypes().isEmpty() || method.getSimpleName().contentEquals("close");
        return """
                if (loan.hasEnded() || loan.session.isCancelled()) {
                    %s;
                }
                try {
                %s} catch (RuntimeException | Error e) {
                    loan.broke(e, false);
                    throw e;
                }""".formatted(
                        !silent ? "throw loan.streamClosed()" : returns.equals("void") ? "return" : "return false",
                        body.indent(4));
    }

    private static String source(Delegate delegate, Elements elements) {
        String type = "java.sql." + delegate.type();
        StringBuilder source = new StringBuilder(HEAD.formatted("handle"))
                .append(delegate.name().endsWith("Delegate") ? "abstract " : "")
                .append("class %s extends %s implements %s {\n".formatted(delegate.name(), delegate.parent(), type));
        source.append(constructor(delegate, type));
        if (delegate.type().equals("Statement")) {
            String call =
                    "dev.exclusivepool.Route.Call<T, java.sql.SQLException> call) throws java.sql.SQLException;\n";
            source.append("\n    abstract <T> T run(String sql, " + call)
                    .append("\n    abstract <T> T runBatch(" + call);
        }
        for (ExecutableElement method :
                ElementFilter.methodsIn(elements.getTypeElement(type).getEnclosedElements())) {
            if (!method.getModifiers().contains(Modifier.STATIC)
                    && !method.getModifiers().contains(Modifier.PRIVATE)
                    && !delegate.byHand().contains(method.getSimpleName().toString())) {
                source.append(method(delegate, method));
            }
        }
        return source.append("}\n").toString();
    }

    private static String constructor(Delegate delegate, String type) {
        if (delegate.type().equals("Connection")) {
            return "    ConnectionDelegate(Borrower borrower, boolean autoCommit) {\n        super(borrower, autoCommit);\n    }\n";
        }
        if (delegate.type().equals("DatabaseMetaData")) {
            return "    LentDatabaseMetaData(Handle handle) {\n        super(handle);\n    }\n";
        }
        boolean prepared = delegate.type().matches(".+Statement");
        return """
                    final %1$s %2$s;

                    %3$s(Loan loan, %1$s driver%4$s) {
                        super(loan, driver%5$s);
                        this.%2$s = driver;
                    }
                """.formatted(
                type, delegate.field(), delegate.name(), prepared ? ", String sql" : "", prepared ? ", sql" : "");
    }

    private static String method(Delegate delegate, ExecutableElement method) {
        String name = method.getSimpleName().toString();
        String returns = method.getReturnType().toString();
        List<String> arguments = new ArrayList<>();
        for (var parameter : method.getParameters()) {
            String type = parameter.asType().toString();
            String argument = "p" + arguments.size();
            boolean mayBeGuarded = type.matches(VALUES + "|java\\.lang\\.Object(\\[])?");
            String value = mayBeGuarded ? "(" + type + ") Values.bare(" + argument + ")" : argument;
            boolean mayBeReadLater = mayBeGuarded || type.matches("java\\.io\\.(InputStream|Reader)");
            arguments.add(mayBeReadLater && delegate.type().matches(".+Statement") ? "bound(" + value + ")" : value);
        }
        String call = delegate.field() + "." + name + "(" + String.join(", ", arguments) + ")";
        if (runsSqlOfItsOwn(delegate, name, returns)) {
            call = "loan.asTenant(() -> " + (returns.equals("void") ? "{ " + call + "; return null; }" : call) + ")";
        }
        String result = guarded(returns, call, arguments.size());
        String body;
        if (delegate.type().equals("Connection")) {
            String first = name.matches("createStatement|prepare(Statement|Call)")
                    ? "loan.session.tenancy.beforePrepare();\n"
                    : "";
            body = returns.equals("void")
                    ? "use(step(loan -> " + call + "));"
                    : "return use(loan -> {\n" + (first + "return " + result + ";").indent(4) + "});";
        } else if (delegate.type().equals("DatabaseMetaData")) {
            String way = method.getThrownTypes().isEmpty()
                    ? "unchecked(\"" + name + "\", "
                    : returns.equals("java.sql.ResultSet")
                            ? "handle.use("
                            : arguments.isEmpty() && !name.equals("isReadOnly")
                                    ? "handle.constant(\"" + name + "\", "
                                    : "handle.ask(";
            body = "return " + way + "loan -> " + result + ");";
        } else if (method.getThrownTypes().isEmpty()) {
            body = "return " + call + ";";
        } else if (name.equals("getConnection")) {
            body = "enter();\nreturn loan.handle;";
        } else if (name.startsWith("execute")) {
            body = "return " + (name.endsWith("Batch") ? "runBatch(" : arguments.isEmpty() ? "run(null, " : "run(p0, ")
                    + "() -> " + result + ");";
        } else {
            body = """
                    %s
                    try {
                        %s;
                    } catch (java.sql.SQLException e) {
                        throw failed(e);
                    } catch (Throwable e) {
                        loan.broke(e, false);
                        throw e;
                    }""".formatted(entry(delegate, name), returns.equals("void") ? call : "return " + result);
        }
        return declare(method, body);
    }

    /** Whether the driver may ask the server something whose answer depends on the tenant's role or schema. */
    private static boolean runsSqlOfItsOwn(Delegate delegate, String name, String returns) {
        return switch (delegate.type()) {
            case "DatabaseMetaData" -> returns.equals("java.sql.ResultSet");
            case "PreparedStatement" -> name.matches("get(Parameter)?MetaData");
            // The first of these looks up the table's key.
            case "ResultSet" -> name.matches("update(?!Row$).+|moveTo(Insert|Current)Row");
            default -> false;
        };
    }

    private static String declare(ExecutableElement method, String body) {
        String parameters = IntStream.range(0, method.getParameters().size())
                .mapToObj(i -> method.getParameters().get(i).asType() + " p" + i)
                .collect(Collectors.joining(", "));
        return "\n    @Override\n    public %s%s %s(%s)%s {\n%s    }\n"
                .formatted(
                        method.getTypeParameters().isEmpty()
                                ? ""
                                : "<T extends "
                                        + method.getTypeParameters()
                                                .get(0)
                                                .getBounds()
                                                .get(0) + "> ",
                        method.getReturnType(),
                        method.getSimpleName(),
                        parameters,
                        method.getThrownTypes().isEmpty()
                                ? ""
                                : " throws " + method.getThrownTypes().get(0),
                        body.indent(8));
    }

    private static String entry(Delegate delegate, String name) {
        if (name.equals("free")) {
            return "if (loan.hasEnded()) {\n    return;\n}";
        }
        if (delegate.type().equals("ResultSetMetaData") && name.matches("getColumn(Count|Label|Name)")) {
            // The driver has these by heart, so they outlast the loan.
            return "loan.handle.requireOpen();";
        }
        if (name.matches("(insert|update|delete)Row")) {
            return "loan.beforeRowChange();";
        }
        if (name.equals("addBatch")) {
            // The batch may run after the caller has left its route.
            return "enter();\nloan.checkRoute();";
        }
        if (delegate.type().matches("Blob|Clob|Ref") && name.matches("set.*|truncate")) {
            return "loan.beforeValueChange();";
        }
        return "enter();";
    }

    private static String guarded(String returns, String call, int parameters) {
        String simple = returns.substring(returns.lastIndexOf('.') + 1);
        return switch (simple) {
            case "Statement" -> "loan.statement(" + call + ")";
            case "PreparedStatement" -> "loan.prepared(" + call + ", p0)";
            case "CallableStatement" -> "loan.callable(" + call + ", p0)";
            case "ResultSet" -> (call.contains("getMetaData()") ? "loan.results(" : "results(") + call + ")";
            case "T" -> "Values.lend(loan, " + call + ", p" + (parameters - 1) + ")";
            case "Object" -> "Values.lend(loan, " + call + ")";
            case "Object[]" -> "(Object[]) Values.lend(loan, " + call + ")";
            case "InputStream", "OutputStream", "Reader", "Writer" ->
                "Values.guard(loan, " + call + ", Lent" + simple + "::new)";

            default ->
                returns.matches(VALUES + "|.*MetaData")
                        ? "Values.%s(loan, %s, %s.class, Lent%s::new)"
                                .formatted(call.contains(".create") ? "lendCreated" : "lend", call, returns, simple)
                        : call;
        };
    }
}
