package dev.exclusivepool.boot;

import static java.util.stream.Collectors.toMap;
import static org.assertj.core.api.Assertions.assertThat;

import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import java.io.IOException;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.springframework.boot.context.properties.bind.DataObjectPropertyName;
import org.springframework.boot.convert.DurationStyle;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Keeps the builders, the IDE metadata and the documentation in step. */
class MetadataTest {
    private static final Path FILE = Path.of("target/classes/META-INF/spring-configuration-metadata.json");
    private static Map<String, JsonNode> metadata;

    @BeforeAll
    static void readMetadata() {
        metadata = JsonMapper.shared()
                .readTree(FILE)
                .get("properties")
                .valueStream()
                .filter(property -> property.get("name").asString().matches("(exclusive|realtime)\\.pool\\..*"))
                .collect(toMap(property -> property.get("name").asString(), property -> property));
    }

    @Test
    void everyKeyIsDescribedAndDocumentedWithItsDefault() throws IOException {
        Map<String, String> documented = Pattern.compile(
                        "(?m)^\\| `((?:exclusive|realtime)\\.pool\\.[a-z.-]+)` \\| (.*?) \\|")
                .matcher(Files.readString(Path.of("../docs/configuration.md")))
                .results()
                .collect(toMap(row -> row.group(1), row -> row.group(2)));
        documented.put("exclusive.pool.transaction-manager", "`false`"); // Stands with the named pools.
        assertThat(documented.keySet()).containsExactlyInAnyOrderElementsOf(metadata.keySet());
        metadata.forEach((key, property) -> {
            assertThat(property.path("description").asString("")).as(key).endsWith(".");
            if (property.has("defaultValue")) {
                assertThat(documented.get(key)).as(key).startsWith("`" + defaultOf(key) + "`");
            }
        });
    }

    @Test
    void theStatedDefaultsAreTheBuilders() {
        PoolSettings settings = PoolSettings.builder().build();
        Map.of(
                        "credentials-refresh", settings.users().refresh(),
                        "idle-timeout", settings.timeouts().idle(),
                        "connection-timeout", settings.timeouts().connection(),
                        "login-timeout", settings.timeouts().login(),
                        "validation-timeout", settings.timeouts().validation(),
                        "keep-alive", settings.timeouts().keepAlive(),
                        "max-lifetime", settings.timeouts().maxLifetime(),
                        "leak-threshold", settings.timeouts().leakThreshold())
                .forEach((key, value) -> assertThat(DurationStyle.detectAndParse(defaultOf("exclusive.pool." + key)))
                        .as(key)
                        .isEqualTo(value));
        assertThat(defaultOf("exclusive.pool.max-waiting"))
                .isEqualTo("" + settings.sizes().maxWaiting());
    }

    @Test
    void everySettingOfTheBuildersHasAKey() {
        Set<String> withoutKey = Set.of("credentialsProvider", "userDirectory", "routeResolver", "limiter", "start");
        Map<String, String> renamed = new HashMap<>(Map.of(
                "defaultNode", "hostName",
                "defaultUser", "userId",
                "highAvailability", "enableHighAvailability",
                "allowUnroutedWhile", "allowUnrouted",
                "property", "driverProperties",
                "user", "users",
                "userUrl", "users",
                "userInitialScript", "users"));
        renamed.putAll(Map.of(
                "sharedLogin",
                "shared-login.setting",
                "sharedLoginSetting",
                "shared-login.setting",
                "sharedLoginRole",
                "shared-login.role",
                "sharedLoginSchema",
                "shared-login.schema",
                "sharedLoginUrl",
                "shared-login.url",
                "replicas",
                "replicas.enabled",
                "maxLag",
                "replicas.max-lag",
                "readAllWrites",
                "replicas.read-all-writes",
                "readYourWrites",
                "replicas.read-your-writes"));
        assertThat(metadata.keySet())
                .containsAll(Stream.of(PoolSettings.Builder.class, ExclusiveDataSource.Builder.class)
                        .flatMap(builder ->
                                Arrays.stream(builder.getMethods()).filter(method -> method.getReturnType() == builder))
                        .map(Method::getName)
                        .filter(name -> !withoutKey.contains(name))
                        .map(name -> "exclusive.pool."
                                + DataObjectPropertyName.toDashedForm(renamed.getOrDefault(name, name)))
                        .toList());
    }

    @Test
    void anEditorCanCompleteTheKeysOfANamedPool() {
        assertThat(JsonMapper.shared().readTree(FILE).get("properties").valueStream())
                .filteredOn(property -> property.get("name").asString().equals("exclusive.pools"))
                .map(property -> property.get("type").asString())
                .containsExactly("java.util.Map<java.lang.String," + ExclusivePoolProperties.class.getName() + ">");
    }

    private static String defaultOf(String key) {
        return metadata.get(key).get("defaultValue").asString();
    }
}
