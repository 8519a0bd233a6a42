package dev.exclusivepool.dolphindb;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.xxdb.data.BasicAnyVector;
import com.xxdb.data.BasicBoolean;
import com.xxdb.data.BasicDictionary;
import com.xxdb.data.BasicInt;
import com.xxdb.data.BasicIntVector;
import com.xxdb.data.BasicLong;
import com.xxdb.data.BasicString;
import com.xxdb.data.BasicStringVector;
import com.xxdb.data.BasicTable;
import com.xxdb.data.Entity;
import com.xxdb.data.Entity.DATA_TYPE;
import com.xxdb.io.ExtendedDataOutput;
import java.io.IOException;
import java.security.GeneralSecurityException;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import javax.crypto.Cipher;

/** One session's variables and user, and as much of the language as the tests need. Anything else is an error. */
@SuppressWarnings("EnumOrdinal") // The protocol numbers these as the client orders them.
final class StandInScripts {
    /** Creates the one partitioned table, which the stand-in always has. */
    static final String CREATE_TABLE = "createPartitionedTable(database('dfs://exclusive_pool_test', HASH, [INT, 8]),"
            + " table(1:0, [`id], [INT]), `ids, `id)";

    static final String DROP_TABLE = "dropDatabase('dfs://exclusive_pool_test')";
    static final String LIVE_NODES = "rpc(getControllerAlias(), getClusterLiveDataNodes{false})";

    private static final KeyPair KEYS = keys();
    private static final Pattern CANCEL =
            Pattern.compile("(\\w+) = exec rootJobId from getConsoleJobs\\(\\) where sessionId = (\\d+)\\s+"
                    + "if \\(size\\(\\1\\)\\) cancelConsoleJob\\(\\1\\)");
    private static final Pattern STATEMENT_END = Pattern.compile("[;\n]");
    private static final Pattern ASSIGNMENT = Pattern.compile("(\\w+) ?= ?(.+)");
    private static final Pattern SUM = Pattern.compile("(\\w+) ?\\+ ?(\\w+)");
    private static final Pattern CALL = Pattern.compile("([\\w.]+)\\((.*)\\)");

    private final Map<String, Entity> variables = new ConcurrentHashMap<>();
    private final StandInNode node;
    private final String session;
    private volatile String user = "guest";

    StandInScripts(StandInNode node, String session) {
        this.node = node;
        this.session = session;
    }

    String user() {
        return user;
    }

    Entity call(String function, List<Entity> arguments) throws GeneralSecurityException {
        if (function.startsWith("tableInsert{")) {
            node.rows.addAndGet(arguments.get(0).rows());
            return new BasicInt(arguments.get(0).rows());
        }
        return switch (function) {
            case "isNodeInitialized" -> new BasicBoolean(node.initialized);
            case "version" -> new BasicString("3.00.3 stand-in");
            case "getDynamicPublicKey" ->
                new BasicString(
                        Base64.getEncoder().encodeToString(KEYS.getPublic().getEncoded()));
            case "login" -> logIn(decrypt(arguments.get(0)), decrypt(arguments.get(1)));
            case "add" -> new BasicInt(((BasicInt) arguments.get(0)).getInt() + ((BasicInt) arguments.get(1)).getInt());
            default -> throw new IllegalArgumentException("Can't recognize function name " + function);
        };
    }

    Entity assign(String names, List<Entity> values) {
        String[] each = names.split(",", -1);
        for (int i = 0; i < each.length; i++) {
            variables.put(each[i], values.get(i));
        }
        return null;
    }

    /** {@code stop} ends a {@code sleep} early. */
    Entity run(String script, CountDownLatch stop) throws InterruptedException {
        Matcher cancel = CANCEL.matcher(script);
        if (cancel.matches()) {
            CountDownLatch job = node.jobs.get(cancel.group(2));
            if (job != null) {
                node.cancelled.incrementAndGet();
                job.countDown();
            }
            return null;
        }
        Entity result = null;
        for (String statement : STATEMENT_END.split(script, -1)) {
            if (!statement.isBlank()) {
                result = evaluate(statement.strip(), stop);
            }
        }
        return result;
    }

    private Entity evaluate(String text, CountDownLatch stop) throws InterruptedException {
        if (text.chars().allMatch(Character::isDigit)) {
            return new BasicInt(Integer.parseInt(text));
        }
        Matcher sum = SUM.matcher(text);
        if (sum.matches()) {
            return new BasicInt(((BasicInt) evaluate(sum.group(1), stop)).getInt()
                    + ((BasicInt) evaluate(sum.group(2), stop)).getInt());
        }
        Matcher assignment = ASSIGNMENT.matcher(text);
        if (assignment.matches()) {
            variables.put(assignment.group(1), evaluate(assignment.group(2), stop));
            return null;
        }
        Matcher call = CALL.matcher(text);
        if (call.matches()) {
            return evaluateCall(call.group(1), call.group(2), stop);
        }
        if (text.equals("getCurrentSessionAndUser()[1]")) {
            return new BasicString(user);
        }
        if (text.startsWith("throw ")) {
            throw new IllegalArgumentException(text + " => " + text.substring("throw ".length()));
        }
        Entity variable = variables.get(text);
        if (variable == null) {
            throw new IllegalArgumentException("Syntax Error: Cannot recognize the token in session " + session);
        }
        return variable;
    }

    private Entity evaluateCall(String function, String argument, CountDownLatch stop) throws InterruptedException {
        return switch (function.substring(function.indexOf('.') + 1)) {
            case "sleep" -> {
                boolean unused = stop.await(Long.parseLong(argument), TimeUnit.MILLISECONDS);
                yield null;
            }
            case "sum" ->
                new BasicLong(Stream.of(argument.split(" ", -1))
                        .filter(term -> !term.equals("NULL"))
                        .mapToLong(Long::parseLong)
                        .sum());
            case "login" -> {
                String[] quoted = argument.split("'", -1);
                yield logIn(quoted[1], quoted[3]);
            }
            case "getNodePort" -> new BasicInt(node.port());
            case "rpc" -> new BasicStringVector(node.liveNodes);
            case "schema" -> schema();
            case "table" -> new BasicTable(List.of("id"), List.of(new BasicIntVector(new int[] {1, 2, 3})));
            case "rows" -> new BasicInt(evaluate(argument, stop).rows());
            case "blocks" -> tuple(new BasicInt(1), new BasicInt(2), new BasicInt(3));
            case "createPartitionedTable", "dropDatabase" -> null;
            default -> throw new IllegalArgumentException("Syntax Error: Cannot recognize the token " + function);
        };
    }

    private Entity logIn(String userId, String password) {
        if (!password.equals(node.passwords.get(userId))) {
            throw new IllegalArgumentException("The user name or password is incorrect.");
        }
        user = userId;
        return null;
    }

    /** The client's own dictionary can write only scalars. */
    private static Entity schema() {
        Entity keys = new BasicStringVector(List.of(
                "partitionColumnName",
                "partitionColumnIndex",
                "partitionSchema",
                "partitionType",
                "partitionColumnType",
                "colDefs"));
        int type = DATA_TYPE.DT_INT.getValue();
        Entity values = tuple(
                new BasicString("id"),
                new BasicInt(0),
                new BasicInt(8),
                new BasicInt(Entity.PARTITION_TYPE.HASH.ordinal()),
                new BasicInt(type),
                new BasicTable(
                        List.of("name", "typeInt"),
                        List.of(new BasicStringVector(List.of("id")), new BasicIntVector(new int[] {type}))));
        return new BasicDictionary(DATA_TYPE.DT_STRING, DATA_TYPE.DT_ANY) {
            @Override
            public void write(ExtendedDataOutput out) throws IOException {
                out.writeShort(getDataForm().ordinal() << 8 | getDataType().getValue());
                keys.write(out);
                values.write(out);
            }
        };
    }

    private static Entity tuple(Entity... elements) {
        BasicAnyVector tuple = new BasicAnyVector(elements.length);
        for (int i = 0; i < elements.length; i++) {
            tuple.setEntity(i, elements[i]);
        }
        return tuple;
    }

    @SuppressWarnings("InsecureCryptoUsage") // The protocol fixes the padding.
    private static String decrypt(Entity text) throws GeneralSecurityException {
        Cipher cipher = Cipher.getInstance("RSA/ECB/PKCS1Padding");
        cipher.init(Cipher.DECRYPT_MODE, KEYS.getPrivate());
        return new String(cipher.doFinal(Base64.getMimeDecoder().decode(text.getString())), UTF_8);
    }

    private static KeyPair keys() {
        try {
            KeyPairGenerator generator = KeyPairGenerator.getInstance("RSA");
            generator.initialize(1024);
            return generator.generateKeyPair();
        } catch (GeneralSecurityException e) {
            throw new IllegalStateException(e);
        }
    }
}
