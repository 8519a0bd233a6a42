package dev.exclusivepool.internal.jdbc.sql;

/** What running a piece of SQL does, as bits of an int. Bits 9 to 14 are left to a loan's own marks. */
public final class Effects {
    /** Changes data, after any {@link #ENDS}. */
    public static final int WRITES = 1;
    /** Runs code that may write and may change the session. */
    public static final int DOUBT = 1 << 1;
    /** Plainly changes the session. */
    public static final int CHANGES = 1 << 2;
    /** Starts a transaction, after any {@link #ENDS}. */
    public static final int BEGINS = 1 << 3;
    /** Commits or rolls back. */
    public static final int ENDS = 1 << 4;
    /** May begin or end a transaction behind the driver's back. */
    public static final int TRANSACTION_SQL = 1 << 5;
    /** May generate a key, which the session then remembers. */
    public static final int DRAWS_KEY = 1 << 6;
    /** Asks about the statement before it, so the pool must run nothing in between. */
    public static final int LOOKS_BACK = 1 << 8;
    /** Calls a routine that may write. */
    public static final int MAY_WRITE = 1 << 20;
    /** Is answered in several parts, of which the pool sees the status of one. */
    public static final int BATCH = 1 << 21;
    /** Changes a setting until the transaction ends, which needs no reset but may displace a tenant. */
    public static final int SETS_LOCALLY = 1 << 30;

    /** Changes what exists or who may use it, but adds no code that SQL could reach. */
    public static final int DROPS = 1 << 18;
    /** Runs a routine that tenants share, and that keeps its first caller's types for as long as the session lasts. */
    public static final int BINDS_TYPES = 1 << 19;
    /** Asks for the key that the session generated last. */
    public static final int RECALLS_KEY = 1 << 7;
    /** May ask for the last key, or asks after it may have generated one itself. */
    public static final int MAY_RECALL = 1 << 22;
    /** Creates or alters something that other SQL can name. */
    public static final int DEFINES = 1 << 23;
    /** Is harmless unless the server reports a change of the session, so the report must be seen. */
    public static final int NEEDS_REPORT = 1 << 24;
    /** Changes the session in a way that its database can take back without a reset. */
    public static final int UNDOABLE = 1 << 25;
    /** Creates a temporary table. */
    public static final int TEMPORARY = 1 << 26;
    /** Runs code that cannot be read, which may change what the server does not report. */
    public static final int UNREAD = 1 << 27;
    /** Reaches a routine of the application's, which may have been replaced since the catalog was read. */
    public static final int CALLS = 1 << 28;
    /** Takes a lock, an id or a snapshot that lasts until the transaction ends. */
    public static final int LOCKS = 1 << 17;
    /** Shows which session it runs in, or prepares a later question, so the holder keeps the session. */
    public static final int STAYS = 1 << 16;
    /** Takes a sequence's next value, on a server where only a reset forgets that. */
    public static final int DRAWS_SEQUENCE = 1 << 15;
    /** Asks how many rows an earlier query found. */
    public static final int RECALLS_COUNT = 1 << 31;

    private Effects() {}

    /** The effects of running {@code first} and then {@code second}. */
    public static int then(int first, int second) {
        boolean recallsOwn = (first & DRAWS_KEY) != 0 && (second & RECALLS_KEY) != 0;
        int next = recallsOwn ? (second & ~RECALLS_KEY) | MAY_RECALL : second;
        return (next & ENDS) == 0 ? first | next : (first & ~(WRITES | BEGINS)) | next;
    }
}
