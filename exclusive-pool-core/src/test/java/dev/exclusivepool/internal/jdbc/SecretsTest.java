package dev.exclusivepool.internal.jdbc;

import static org.assertj.core.api.Assertions.assertThat;

import dev.exclusivepool.internal.engine.runtime.Secrets;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SecretsTest {
    @ParameterizedTest
    @ValueSource(strings = {"postgres", "password", "a", "a;b c", "p(x)", "org.postgresql.util", "hunter2", "28P01"})
    void aTextReadsTheSameWhateverTheSecret(String secret) {
        String text = "org.postgresql.util.PSQLException: password authentication failed (28P01) for"
                + " //app:%s@db/a?sslPassword=%s&ssl=true and {PWD=%s, user=app}";
        assertThat(Secrets.scrub(text.formatted("other", secret, secret), List.of(secret)))
                .isEqualTo(text.formatted("***", "***", "***"));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "hunter2",
                "correct-horse-battery",
                "Zk3/x+Qw==",
                "xKqTzPwL",
                "83746501",
                "correct horse battery",
                "my_very_own_phrase"
            })
    void whatCannotBeThereByChanceIsMaskedAnywhere(String secret) {
        assertThat(Secrets.scrub("sent " + secret + " twice", List.of(secret))).isEqualTo("sent *** twice");
    }
}
