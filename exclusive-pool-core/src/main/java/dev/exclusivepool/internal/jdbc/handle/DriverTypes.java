package dev.exclusivepool.internal.jdbc.handle;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Proxy;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Lets a guard be cast to the interfaces of its driver's object, such as Oracle's {@code OracleStruct}. */
final class DriverTypes implements InvocationHandler {
    private static final ClassValue<Class<?>[]> INTERFACES = new ClassValue<>() {
        @Override
        protected Class<?>[] computeValue(Class<?> type) {
            return Stream.<Class<?>>iterate(type, Objects::nonNull, Class::getSuperclass)
                    .flatMap(each -> Arrays.stream(each.getInterfaces()))
                    .filter(each -> !each.getName().startsWith("java") && each.getMethods().length > 0)
                    .filter(each -> Modifier.isPublic(each.getModifiers()) && !each.isSealed())
                    .filter(each -> each.getModule().isExported(each.getPackageName()))
                    .distinct()
                    .toArray(Class<?>[]::new);
        }
    };

    private final Guarded guard;

    private DriverTypes(Guarded guard) {
        this.guard = guard;
    }

    /** {@code standard}: the guard's JDBC interface. */
    static Object addTo(Guarded guard, Class<?> standard) {
        Class<?> drivers = guard.driverObject.getClass();
        try {
            Loan loan = guard.loan;
            Object subclass = loan.session.dialect.database.inClassOfDriver(guard, guard.driverObject, loan::asTenant);
            Class<?>[] own = INTERFACES.get(drivers);
            if (subclass != null || own.length == 0) {
                return subclass != null ? subclass : guard;
            }
            // A method that two interfaces declare is called as the first one's.
            Class<?>[] all = new Class<?>[own.length + 1];
            all[0] = standard;
            System.arraycopy(own, 0, all, 1, own.length);
            return Proxy.newProxyInstance(drivers.getClassLoader(), all, new DriverTypes(guard));
        } catch (VirtualMachineError e) {
            throw e;
        } catch (IllegalArgumentException | SQLException | Error e) {
            // The pool cannot see the driver's classes, or this is a native image without that proxy.
            return guard;
        }
    }

    static @Nullable Guarded guardOf(Object proxy) {
        return Proxy.isProxyClass(proxy.getClass()) && Proxy.getInvocationHandler(proxy) instanceof DriverTypes own
                ? own.guard
                : null;
    }

    @Override
    @SuppressWarnings("ReferenceEquality")
    public @Nullable Object invoke(Object proxy, Method method, @Nullable Object @Nullable [] arguments)
            throws Throwable {
        try {
            if (method.getDeclaringClass() == Object.class && arguments != null) {
                return proxy == arguments[0];
            }
            return method.getDeclaringClass().isInstance(guard)
                    ? method.invoke(guard, arguments)
                    : invokeDriver(method, arguments);
        } catch (InvocationTargetException e) {
            throw e.getCause();
        }
    }

    private @Nullable Object invokeDriver(Method method, @Nullable Object @Nullable [] arguments) throws Throwable {
        guard.enter();
        Class<?> result = method.getReturnType();
        // The pool cannot tell what any other call does, or what its result can reach.
        if (result == void.class || !(result.isPrimitive() || result == String.class)) {
            guard.loan.beforeUnwrap();
        }
        try {
            return method.invoke(guard.driverObject, (Object[]) Values.bare(arguments));
        } catch (InvocationTargetException e) {
            if (e.getCause() instanceof SQLException sql) {
                throw guard.failed(sql);
            }
            guard.loan.broke(Objects.requireNonNull(e.getCause()), false);
            throw e;
        }
    }
}
