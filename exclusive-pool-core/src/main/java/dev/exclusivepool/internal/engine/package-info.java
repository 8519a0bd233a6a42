/**
 * Slots, waiters, caps and housekeeping. {@code SlotPool} and {@code Limiter} are the ways in. Below them,
 * each package uses only the later ones: report, life, user, match, model, limit, runtime.
 *
 * <h2>A borrow</h2>
 *
 * The {@code Router} turns a route into a {@code User} and a {@code NodeGroup}, the nodes that will do. If none of the
 * user's work is waiting, the borrower takes one of the user's free slots with one compare-and-set: no lock, no cap and no
 * reading of the clock. Otherwise it joins its {@code RouteQueue} under the lock, and the {@code Dispatcher} serves that
 * queue with a free slot of the user, then with one of the same shared login. A queue that still lacks connections stands
 * in its group's line ({@code QueueOrder}), where those who hold least come first. The head of the line gets a new slot on the
 * node that {@code Placement} picks if {@code Capacity} has room, and otherwise the {@code Reassigner} closes someone else's
 * free slot when {@code Fairness} says that it is due.
 *
 * <h2>A return</h2>
 *
 * With nobody waiting, the holder sets the slot free, and that is all. Otherwise it keeps the slot taken, so that no
 * newcomer gets it, and offers it to the dispatcher. A waiter announces itself and then looks for free slots, while a
 * returner frees its slot and then looks for waiters, so one of the two always sees the other.
 *
 * <p>A queue is first in, first out, except for its waiters' {@code Priority}. {@code NestedBorrows} serves those who hold a
 * connection already, from a place that it keeps back, and {@code WaitLimits} ends their deadlocks.
 *
 * <h2>A slot's states</h2>
 *
 * <pre>
 * PLANNED -> OPENING -> OPEN -> CLOSING
 *                       |  ^
 *                     CHECKING
 * </pre>
 *
 * A planned slot owns its place under the limits, and waits for the connection that had the place to close. So a place
 * changes hands the moment that this is decided, yet the server never sees more than the cap. Only an open slot is ever
 * free, lent, or returned and on its way to the dispatcher; in all other phases the engine has it.
 *
 * <h2>The lock's rules</h2>
 *
 * <ul>
 *   <li>Each limiter has one lock. What is marked {@code @GuardedBy(HELD)} needs it, and Error Prone checks that. It cannot
 *       follow a lambda into {@code EngineLock.run}, so the methods that take the lock suppress the check.
 *   <li>An event changes state through its owner, and the owners note what has changed. As the lock is let go, the
 *       dispatcher works through those notes. An event costs the logarithm of the users, and a look at the slots and nodes.
 *   <li>No I/O, logging or application code runs under it. Those are deferred until it is released.
 *   <li>Calls go one way: from the per-pool parts in {@code PoolParts}, through the shared ones in {@code Engine}, to the
 *       plain state. What a lower part needs of a higher one goes on the {@code Agenda}.
 *   <li>An {@code Error} such as a full heap can stop an event halfway. {@code Repair} then derives all counts and indexes
 *       again from the slots and the queues. It mends after a bug too, but with assertions on, the pool's close then throws.
 * </ul>
 */
@NullMarked
package dev.exclusivepool.internal.engine;

import org.jspecify.annotations.NullMarked;
