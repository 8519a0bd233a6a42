package dev.exclusivepool.boot.hibernate;

import dev.exclusivepool.internal.jdbc.sql.SharedObjects;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.hibernate.SessionEventListener;
import org.hibernate.engine.spi.SessionFactoryImplementor;
import org.hibernate.event.spi.AbstractCollectionEvent;
import org.hibernate.event.spi.EventType;
import org.hibernate.persister.entity.EntityPersister;
import org.jspecify.annotations.Nullable;

/**
 * Hibernate's cache has a copy of a shared row for each user, and a write refreshes only the writer's. So a change to a table
 * of {@code shared-objects} evicts all that is cached of those tables. One copy for everyone would be cheaper, but would leak
 * if a tenant had a table of the same name.
 */
final class SharedRows {
    /** Those that lie in a shared table, or own a collection that does. */
    private final Set<String> entities = new HashSet<>();

    private final List<Runnable> evictions = new ArrayList<>();
    private final AtomicLong writes = new AtomicLong();
    private final AtomicLong commits = new AtomicLong();

    SharedRows(SessionFactoryImplementor factory, List<String> sharedObjects) {
        Predicate<String> shared = sharedTables(factory, sharedObjects);
        var cache = factory.getCache();
        factory.getMappingMetamodel().forEachEntityDescriptor(entity -> {
            if (Stream.of(entity.getPropertySpaces()).anyMatch(shared)) {
                entities.add(entity.getEntityName());
                evictions.add(() -> cache.evictEntityData(entity.getEntityName()));
                evictions.add(() -> cache.evictNaturalIdData(entity.getEntityName()));
            }
        });
        factory.getMappingMetamodel().forEachCollectionDescriptor(collection -> {
            if (Stream.of(collection.getCollectionSpaces()).anyMatch(shared)) {
                entities.addAll(collection.getOwnerEntityPersister().getSubclassEntityNames());
                evictions.add(() -> cache.evictCollectionData(collection.getRole()));
            }
        });
        var events = factory.getEventListenerRegistry();
        events.appendListeners(EventType.PRE_UPDATE, event -> vetoes(event.getPersister()));
        events.appendListeners(EventType.PRE_UPSERT, event -> vetoes(event.getPersister()));
        events.appendListeners(EventType.PRE_DELETE, event -> vetoes(event.getPersister()));
        events.appendListeners(EventType.POST_COLLECTION_UPDATE, this::noteCollection);
        events.appendListeners(EventType.POST_COLLECTION_REMOVE, this::noteCollection);
        events.appendListeners(EventType.POST_COLLECTION_RECREATE, this::noteCollection);
    }

    /** A mapping seldom names its schema, so an entry's own counts only where it shares the whole schema. */
    private static Predicate<String> sharedTables(SessionFactoryImplementor factory, List<String> entries) {
        SharedObjects shared = new SharedObjects(entries.stream()
                .map(entry -> entry.replaceFirst("^[^(]*\\.(?!\\s*\\*)", ""))
                .toList());
        var login = factory.getJdbcServices().getExtractedMetaDataSupport();
        String ownSchema = Objects.toString(
                login.getConnectionSchemaName(), Objects.toString(login.getConnectionCatalogName(), ""));
        return table -> {
            String[] parts = (ownSchema + "." + table).replaceAll("[\"`]", "").split("\\.", -1);
            return shared.contains(parts[parts.length - 2], parts[parts.length - 1]);
        };
    }

    private boolean vetoes(EntityPersister written) {
        note(written.getEntityName());
        return false;
    }

    private void noteCollection(AbstractCollectionEvent event) {
        note(event.getAffectedOwnerEntityName());
    }

    private void note(@Nullable String entity) {
        if (entities.contains(entity)) {
            writes.incrementAndGet();
        }
    }

    /** Any session that was open during a write evicts when its transaction ends, and the writer's is one of them. */
    SessionEventListener forSession() {
        return new SessionEventListener() {
            private long seenWrites = writes.get();
            private long seenCommits = commits.get();

            @Override
            public void transactionCompletion(boolean successful) {
                long now = writes.get();
                if (now != seenWrites) {
                    seenWrites = now;
                    commits.incrementAndGet();
                    evictions.forEach(Runnable::run);
                }
                seenCommits = commits.get();
            }

            /** The row may have been read before a commit, and put here after that commit's eviction. */
            @Override
            public void cachePutEnd() {
                if (commits.get() != seenCommits) {
                    evictions.forEach(Runnable::run);
                }
            }
        };
    }
}
