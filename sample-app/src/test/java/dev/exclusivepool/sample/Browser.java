package dev.exclusivepool.sample;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.awaitility.Awaitility.await;

import com.sun.security.auth.module.UnixSystem;
import dev.exclusivepool.testing.Programs;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.springframework.core.io.ClassPathResource;
import org.springframework.http.MediaType;
import org.springframework.web.client.RestClient;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Headless Chromium, through the few WebDriver commands that the tests need. It can reach loopback only. */
final class Browser implements AutoCloseable {
    /** Another site's name, which this browser resolves to loopback. */
    static final String OTHER_SITE = "other.test";

    static final String TAB = "\uE004";
    static final String ENTER = "\uE007";

    private static final Pattern STARTED = Pattern.compile("started successfully on port (\\d+)\\.");

    private final RestClient http = RestClient.create();
    private final Process driver;
    private String session;

    Browser(Path folder) throws IOException {
        Path chromium = Programs.require("chromium", "chromium");
        Path chromedriver = Programs.require("chromedriver", "chromium-driver");
        Path log = folder.resolve("chromedriver.log");
        driver = new ProcessBuilder(chromedriver.toString(), "--port=0")
                .redirectErrorStream(true)
                .redirectOutput(log.toFile())
                .start();
        try {
            Matcher started = await().atMost(Duration.ofSeconds(60))
                    .until(() -> STARTED.matcher(Files.readString(log)), Matcher::find);
            session = "http://127.0.0.1:" + started.group(1) + "/session";
            Map<String, Object> options = Map.of("binary", chromium.toString(), "args", flags(folder));
            Map<String, Object> wanted = Map.of(
                    "goog:chromeOptions", options,
                    "goog:loggingPrefs", Map.of("browser", "SEVERE"),
                    "timeouts", Map.of("implicit", 20_000, "script", 60_000));
            JsonNode created = send("", Map.of("capabilities", Map.of("alwaysMatch", wanted)));
            session += "/" + created.path("sessionId").stringValue();
        } catch (RuntimeException e) {
            endProcesses();
            throw e;
        }
    }

    private static List<String> flags(Path folder) {
        List<String> flags = new ArrayList<>(List.of(
                "--headless",
                "--disable-gpu",
                "--disable-quic",
                "--disable-dev-shm-usage",
                "--no-first-run",
                "--no-proxy-server",
                "--disable-background-networking",
                "--disable-component-update",
                "--disable-sync",
                "--window-size=1280,920",
                "--host-resolver-rules=MAP " + OTHER_SITE + " 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                "--user-data-dir=" + folder.resolve("profile")));
        if (new UnixSystem().getUid() == 0) {
            flags.add("--no-sandbox");
        }
        return flags;
    }

    void open(String url) {
        send("/url", Map.of("url", url));
    }

    /** Waits for a button that is still busy with its last press, and would ignore this one. */
    void click(String selector) {
        send(find(selector + ":not([aria-disabled=true])") + "/click", Map.of());
    }

    /** With a pause in which the first click can take effect. */
    void doubleClick(String selector, Runnable between) {
        for (int count = 1; count <= 2; count++) {
            JsonNode box = run("return document.querySelector(arguments[0]).getBoundingClientRect()", selector);
            for (String type : List.of("mousePressed", "mouseReleased")) {
                Map<String, Object> mouse = Map.of(
                        "type",
                        type,
                        "button",
                        "left",
                        "clickCount",
                        count,
                        "x",
                        box.path("x").doubleValue() + 5,
                        "y",
                        box.path("y").doubleValue() + 5);
                send("/goog/cdp/execute", Map.of("cmd", "Input.dispatchMouseEvent", "params", mouse));
            }
            between.run();
        }
    }

    void type(String selector, String text) {
        send(find(selector) + "/clear", Map.of());
        send(find(selector) + "/value", Map.of("text", text));
    }

    /** Presses each key in turn, wherever the focus is. */
    void press(String keys) {
        List<Map<String, String>> strokes = keys.chars()
                .mapToObj(Character::toString)
                .flatMap(key -> Stream.of("keyDown", "keyUp").map(type -> Map.of("type", type, "value", key)))
                .toList();
        send("/actions", Map.of("actions", List.of(Map.of("type", "key", "id", "keyboard", "actions", strokes))));
    }

    void resize(int width, int height) {
        Map<String, Object> screen = Map.of("width", width, "height", height, "deviceScaleFactor", 1, "mobile", false);
        send("/goog/cdp/execute", Map.of("cmd", "Emulation.setDeviceMetricsOverride", "params", screen));
    }

    String value(String selector) {
        return run("return document.querySelector(arguments[0]).value", selector)
                .stringValue();
    }

    /** What axe-core finds against WCAG's levels A and AA, such as a faint text or a field without a label. */
    List<String> accessibilityFaults() throws IOException {
        run(new ClassPathResource("axe.min.js").getContentAsString(UTF_8));
        return strings(run("""
                return axe.run({runOnly: ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"], preload: false})
                    .then(found => found.violations.flatMap(rule => rule.nodes.map(node => rule.id + ": " + node.html)));
                """));
    }

    /** The elements that reach beyond the screen, or whose content reaches beyond them. */
    List<String> cutOff() {
        return strings(run("""
                return [...document.querySelectorAll("body *:not(#chart *)")]
                    .filter(e => e.getBoundingClientRect().right > document.documentElement.clientWidth
                        || e.clientWidth > 0 && e.scrollWidth > e.clientWidth + 1)
                    .map(e => e.outerHTML.slice(0, 120));
                """));
    }

    /** The text of each visible element that matches. */
    List<String> texts(String selector) {
        return strings(run(
                "return [...document.querySelectorAll(arguments[0])]"
                        + ".filter(e => e.checkVisibility()).map(e => e.textContent)",
                selector));
    }

    /** Waits for a promise that the script returns. */
    JsonNode run(String script, Object... arguments) {
        return send("/execute/sync", Map.of("script", script, "args", arguments));
    }

    /** The console's errors since the last call, failed requests included. */
    List<String> errors() {
        return send("/se/log", Map.of("type", "browser")).findValuesAsString("message");
    }

    void screenshot(Path file) throws IOException {
        String answer = http.get().uri(session + "/screenshot").retrieve().body(String.class);
        Files.write(file, Base64.getDecoder().decode(unwrap(answer).stringValue()));
    }

    @Override
    public void close() {
        try {
            http.delete().uri(session).retrieve().toBodilessEntity();
        } finally {
            endProcesses();
        }
    }

    private void endProcesses() {
        driver.descendants().forEach(ProcessHandle::destroyForcibly);
        driver.destroyForcibly().onExit().join();
    }

    private String find(String selector) {
        JsonNode found = send("/element", Map.of("using", "css selector", "value", selector));
        return "/element/" + found.iterator().next().stringValue();
    }

    private JsonNode send(String command, Map<String, Object> body) {
        // As bytes, so that the request has a length: chromedriver reads no chunked body.
        return unwrap(http.post()
                .uri(session + command)
                .contentType(MediaType.APPLICATION_JSON)
                .body(JsonMapper.shared().writeValueAsBytes(body))
                .retrieve()
                .body(String.class));
    }

    private static List<String> strings(JsonNode array) {
        return array.valueStream().map(JsonNode::stringValue).toList();
    }

    private static JsonNode unwrap(String answer) {
        return JsonMapper.shared().readTree(answer).path("value");
    }
}
