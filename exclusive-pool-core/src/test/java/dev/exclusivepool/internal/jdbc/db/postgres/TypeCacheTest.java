package dev.exclusivepool.internal.jdbc.db.postgres;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.lang.reflect.Proxy;
import org.junit.jupiter.api.Test;
import org.postgresql.core.TypeInfo;

class TypeCacheTest {
    @Test
    void aDriverThatKeepsItsTypesElsewhereIsRefused() {
        TypeInfo withoutMaps = (TypeInfo) Proxy.newProxyInstance(
                getClass().getClassLoader(), new Class<?>[] {TypeInfo.class}, (proxy, method, arguments) -> null);

        assertThatThrownBy(() -> new TypeCache(withoutMaps)).hasMessageContaining("cache of types");
    }
}
