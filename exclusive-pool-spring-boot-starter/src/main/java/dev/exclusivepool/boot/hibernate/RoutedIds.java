package dev.exclusivepool.boot.hibernate;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.function.Supplier;
import org.hibernate.engine.spi.SessionFactoryImplementor;
import org.hibernate.generator.Generator;
import org.hibernate.id.CompositeNestedGeneratedValueGenerator;
import org.hibernate.id.IntegralDataTypeHolder;
import org.hibernate.id.enhanced.AccessCallback;
import org.hibernate.id.enhanced.Optimizer;
import org.hibernate.id.enhanced.SequenceStyleGenerator;
import org.hibernate.id.enhanced.TableGenerator;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.DirectFieldAccessor;

/**
 * Keeps the blocks of ids that Hibernate draws from a sequence apart by the route's user. Hibernate goes by the session's
 * tenant, but open-in-view opens a session before a controller binds its route, and all would share the block of nobody.
 *
 * <p>It is a proxy because an optimizer's methods differ between Hibernate's versions.
 */
record RoutedIds(Optimizer optimizer, Supplier<String> user) implements InvocationHandler {
    static void install(SessionFactoryImplementor factory, Supplier<String> user) {
        factory.getMappingMetamodel().forEachEntityDescriptor(entity -> install(entity.getGenerator(), user));
    }

    private static void install(@Nullable Generator generator, Supplier<String> user) {
        if (generator instanceof CompositeNestedGeneratedValueGenerator composite) {
            composite.getGenerationPlans().forEach(part -> install(part.getGenerator(), user));
        }
        Optimizer own = generator instanceof SequenceStyleGenerator sequence
                ? sequence.getOptimizer()
                : generator instanceof TableGenerator table ? table.getOptimizer() : null;
        // The entities of one hierarchy share a generator.
        if (generator != null && own != null && own.getIncrementSize() > 1 && !Proxy.isProxyClass(own.getClass())) {
            Object routed = Proxy.newProxyInstance(
                    Optimizer.class.getClassLoader(), new Class<?>[] {Optimizer.class}, new RoutedIds(own, user));
            new DirectFieldAccessor(generator).setPropertyValue("optimizer", routed);
        }
    }

    @Override
    public @Nullable Object invoke(Object proxy, Method method, @Nullable Object[] arguments) throws Throwable {
        if (method.getName().equals("generate") && arguments[0] instanceof AccessCallback source) {
            return optimizer.generate(new Source(source, user.get()));
        }
        try {
            return method.invoke(optimizer, arguments);
        } catch (InvocationTargetException e) {
            throw e.getCause();
        }
    }

    private record Source(AccessCallback own, String user) implements AccessCallback {
        @Override
        public IntegralDataTypeHolder getNextValue() {
            return own.getNextValue();
        }

        /** The session's tenant still counts, since a transaction may go on after its route's scope has ended. */
        @Override
        public String getTenantIdentifier() {
            return user.length() + ":" + user + own.getTenantIdentifier();
        }
    }
}
