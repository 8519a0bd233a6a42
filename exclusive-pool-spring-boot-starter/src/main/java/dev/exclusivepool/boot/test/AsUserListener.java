package dev.exclusivepool.boot.test;

import dev.exclusivepool.Route;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.test.context.TestContext;
import org.springframework.test.context.TestContextAnnotationUtils;
import org.springframework.test.context.support.AbstractTestExecutionListener;
import org.springframework.test.context.transaction.TransactionalTestExecutionListener;

/** Binds the route that {@link AsUser} names. Spring finds it by itself. */
public final class AsUserListener extends AbstractTestExecutionListener {
    private static final String BINDING = AsUserListener.class.getName();

    @Override
    public void beforeTestMethod(TestContext test) {
        AsUser user = AnnotatedElementUtils.findMergedAnnotation(test.getTestMethod(), AsUser.class);
        if (user == null) {
            user = TestContextAnnotationUtils.findMergedAnnotation(test.getTestClass(), AsUser.class);
        }
        if (user != null) {
            test.setAttribute(
                    BINDING, (user.value().isEmpty() ? Route.defaultUser() : Route.user(user.value())).bind());
        }
    }

    @Override
    public void afterTestMethod(TestContext test) {
        if (test.removeAttribute(BINDING) instanceof Route.Binding binding) {
            binding.close();
        }
    }

    @Override
    public int getOrder() {
        return TransactionalTestExecutionListener.ORDER - 1;
    }
}
