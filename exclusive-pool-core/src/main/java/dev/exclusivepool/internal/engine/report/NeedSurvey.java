package dev.exclusivepool.internal.engine.report;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.NodeStatus;
import dev.exclusivepool.internal.engine.life.PoolParts;
import dev.exclusivepool.internal.engine.limit.Capacity.Limit;
import dev.exclusivepool.internal.engine.limit.Need;
import dev.exclusivepool.internal.engine.match.Engine;
import dev.exclusivepool.internal.engine.match.Fairness;
import dev.exclusivepool.internal.engine.match.PoolNodes;
import dev.exclusivepool.internal.engine.model.Pool;
import dev.exclusivepool.internal.engine.model.PoolNode;
import dev.exclusivepool.internal.engine.model.RouteQueue;
import dev.exclusivepool.internal.engine.model.Slot;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Works out the {@link Need} under each cap, for caps that are shared between instances. */
public final class NeedSurvey {
    private record Key(Limit node, @Nullable String user) {}

    private final Engine engine;
    private final Map<Key, Need> needs = new LinkedHashMap<>();

    private NeedSurvey(Engine engine) {
        this.engine = engine;
    }

    @GuardedBy(HELD)
    public static List<Need> of(Engine engine, Collection<PoolParts> pools) {
        NeedSurvey survey = new NeedSurvey(engine);
        for (Limit node : engine.capacity.nodes()) {
            survey.needUnder(node);
            node.users().forEach(survey::needUnder);
        }
        for (PoolParts parts : pools) {
            survey.addWork(parts);
            if (parts.pool.isAwake()) {
                survey.addUpkeep(parts);
            }
        }
        return List.copyOf(survey.needs.values());
    }

    @GuardedBy(HELD)
    private Need needUnder(Limit limit) {
        return needs.computeIfAbsent(
                new Key(Objects.requireNonNullElse(limit.parent, limit), limit.user), key -> new Need(limit));
    }

    @GuardedBy(HELD)
    private void addWork(PoolParts parts) {
        Pool pool = parts.pool;
        long room = pool.maximum.cap;
        int most = 0;
        for (Slot slot : engine.slots.of(pool)) {
            boolean inUse = engine.queues.isPromised(slot)
                    || slot.isActive()
                    || (slot.isEstablished() && engine.lock.now() - slot.returnedAt < Fairness.TURN);
            for (Limit limit : List.of(slot.place.user, slot.place.node)) {
                Need need = needUnder(limit);
                // The reserve is only welcome, so that an instance whose work waits can have the place while it is
                // empty.
                need.welcome += inUse && need.wanted == 0 && limit.keepsReserve() ? 1 : 0;
                need.wanted += inUse ? 1 : 0;
                need.tried |= slot.isEstablished() || slot.overdue;
            }
            room -= inUse && slot.place.isInPool() ? 1 : 0;
            most = Math.max(most, engine.slots.ownerOf(slot).holdsOn(slot.node));
        }
        for (PoolNodes.Entry entry : parts.nodes.entries()) {
            needUnder(entry.node().limit).usable += pool.maximum.cap;
        }
        for (RouteQueue queue : engine.queues.of(pool)) {
            for (PoolNode node :
                    queue.isNeedy() && queue.user.profile != null ? queue.group.nodes() : List.<PoolNode>of()) {
                addWaiters(queue, node, room, most);
            }
        }
    }

    /** @param most what the pool's largest holder has on any node */
    @GuardedBy(HELD)
    private void addWaiters(RouteQueue queue, PoolNode node, long room, int most) {
        int nodes = queue.group.nodes().size();
        int holds = queue.user.holdsOn(node);
        Limit own = engine.placement.limitOf(queue.user, node);
        boolean refused =
                node.isFailing() || queue.user.rejectionAt(node) != null || node.state() == NodeStatus.State.FULL;
        boolean dueAPlaceInPool = holds == 0 || most >= holds + 2;
        Need user = needUnder(own);
        user.waitingSince = Math.min(user.waitingSince, queue.head().since);
        user.lacking += refused
                ? 1
                : Math.min(
                        divideUp(queue.size - queue.promised, nodes),
                        Math.max(divideUp(room, nodes), dueAPlaceInPool ? 1 : 0));
        user.tried |= refused;
        needUnder(node.limit).tried |= refused;
        if (node.mayAttempt(engine.lock.now(), true) && (own.isFull() || node.limit.isFull())) {
            needUnder(own.isFull() ? own : node.limit).blocking = true;
        }
    }

    @GuardedBy(HELD)
    private void addUpkeep(PoolParts parts) {
        List<PoolNode> working = parts.nodes.unpinned.nodes().stream()
                .filter(node -> !node.isFailing())
                .toList();
        long missing = (long) parts.pool.wantedIdle() - parts.pool.maximum.held;
        for (Object filler : parts.profiles.fillers) {
            long each = divideUp(missing, Math.max(1, working.size()));
            for (PoolNode node :
                    missing > 0 && parts.replenisher.reachesAll(filler, working) ? working : List.<PoolNode>of()) {
                Limit limit = limitOf(parts, filler, node);
                long more = Math.max(0, Math.min(each, limit.cap - needUnder(limit).welcome));
                needUnder(limit).welcome += more;
                needUnder(node.limit).welcome += more;
                missing -= more;
            }
        }
        // Without a place, a node could not be probed, and one that went down would never be found to be back.
        for (PoolNodes.Entry entry : parts.nodes.entries()) {
            PoolNode node = entry.node();
            if (parts.questions.lacksPlaceOn(node)) {
                needUnder(node.limit).wanted++;
                needUnder(node.limit).welcome++;
            }
            Object prober = needUnder(node.limit).welcome > 0 || node.drained ? null : parts.replenisher.proberOf(node);
            if (prober != null) {
                needUnder(node.limit).welcome = 1;
                needUnder(limitOf(parts, prober, node)).welcome = 1;
            }
        }
    }

    @GuardedBy(HELD)
    private Limit limitOf(PoolParts parts, Object key, PoolNode node) {
        return engine.capacity.user(node.limit, parts.profiles.nameOf(key));
    }

    private static long divideUp(long amount, int parts) {
        return (amount + parts - 1) / parts;
    }
}
