package dev.exclusivepool.internal.jdbc.handle;

import dev.exclusivepool.Route;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** What fresh connections have answered to questions such as {@code getURL()}, so that a handle need not borrow for them. */
public final class Answers {
    private static final int SIZE = 4096;

    private record Answer(
            Object question,
            @Nullable String user,
            @Nullable String node,
            @Nullable Object value) {}

    /** Shared without a lock: a lost update only means asking again. */
    private final @Nullable Answer[] known = new Answer[SIZE];

    /** After a login, which may have reached another server or version. */
    public void forget() {
        Arrays.fill(known, null);
    }

    @SuppressWarnings({"unchecked", "NullAway"}) // One question always gives one type.
    <T extends @Nullable Object> T get(Object question, Route route, Route.Call<T, SQLException> ask)
            throws SQLException {
        String user = route.userName();
        String node = route.nodeName();
        int index = (31 * question.hashCode() + Objects.hashCode(user) + Objects.hashCode(node)) & (SIZE - 1);
        Answer answer = known[index];
        if (answer == null
                || !answer.question.equals(question)
                || !Objects.equals(answer.user, user)
                || !Objects.equals(answer.node, node)) {
            answer = new Answer(question, user, node, ask.call());
            known[index] = answer;
        }
        return (T) answer.value;
    }
}
