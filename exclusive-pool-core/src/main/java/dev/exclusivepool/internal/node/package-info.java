/**
 * Which nodes may be used and tried. It has no threads of its own, and is not for applications.
 *
 * <h2>A failover</h2>
 *
 * <ol>
 *   <li>The {@code RolePolicy} keeps asking each node what it is, over a connection that the engine keeps for that alone.
 *       Each answer is a {@code Reading}, which the {@code Roster} files under the node's {@code Peer}.
 *   <li>The primary dies. A question breaks its connection, the next login is refused, and {@code NodeHealth} takes the
 *       node out. The engine asks for new {@code Duties}, in which no node takes writes, so writers wait.
 *   <li>All others are asked at once. While all of them are standbys, the most advanced serves the reads.
 *   <li>One says that it takes writes. The {@code Election} seats it when all have answered or had their time, since the
 *       first to answer may be a former primary. Beside a primary that still runs, a higher timeline is enough.
 *   <li>The new duties send waiting work there and fence the former primary, whose holders lose their connections.
 *   <li>{@code Standbys} starts anew, because positions of two histories cannot be compared. A standby gets reads again
 *       once it is seen to follow the new primary.
 * </ol>
 *
 * <h2>A read</h2>
 *
 * It gets the primary's position from the {@code ReadIndex}, or under the weaker rule a checkpoint that is later than its
 * own last write. The {@code ReadRouter} names the standbys that are likely to have it. That is only a guess: the
 * {@code Read} decides once it has a connection, by asking the {@code Server} behind that.
 */
@NullMarked
package dev.exclusivepool.internal.node;

import org.jspecify.annotations.NullMarked;
