package dev.exclusivepool.acceptance;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.nimbusds.jose.JOSEException;
import com.nimbusds.jose.JWSAlgorithm;
import com.nimbusds.jose.JWSHeader;
import com.nimbusds.jose.crypto.RSASSASigner;
import com.nimbusds.jose.jwk.RSAKey;
import com.nimbusds.jose.jwk.gen.RSAKeyGenerator;
import com.nimbusds.jwt.JWTClaimsSet;
import com.nimbusds.jwt.SignedJWT;
import com.sun.net.httpserver.HttpServer;
import dev.exclusivepool.testing.Relay;
import dev.exclusivepool.testing.ReplicaSet;
import dev.exclusivepool.testing.Server;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.Collectors;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** What surrounds the shop's instances: a primary and a standby behind relays, a carrier's service, and clients with tokens. */
final class ShopSite implements AutoCloseable {
    static final List<String> TENANTS = List.of("acme", "globex", "initech");
    /** Has a token that names no tenant. */
    static final String ADMIN = "admin";
    /** Has no token. */
    static final String ANONYMOUS = "anonymous";

    static final int NODE_CAP = 8;
    static final int TENANT_CAP = 3;

    final ReplicaSet database = ReplicaSet.postgres(1);
    final List<Relay> relays = database.servers().stream().map(Relay::to).toList();
    /** What the carrier does before it answers. */
    volatile Runnable atCarrier = () -> {};

    private final ExecutorService carrierThreads = Executors.newCachedThreadPool();
    private final HttpServer carrier = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
    private final HttpClient http =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private final RSAKey key = new RSAKeyGenerator(2048).generate();
    private final Map<String, String> tokens = new ConcurrentHashMap<>();
    private final Path publicKey;

    ShopSite(Path folder) throws IOException, JOSEException {
        publicKey = Files.writeString(
                folder.resolve("issuer.pub"),
                "-----BEGIN PUBLIC KEY-----\n"
                        + Base64.getEncoder().encodeToString(key.toPublicKey().getEncoded())
                        + "\n-----END PUBLIC KEY-----\n");
        database.primary().createUser("shop", "shop-secret");
        database.primary().execute("grant create on database test to shop");
        database.awaitReplay();
        carrier.createContext("/", exchange -> {
            try (exchange) {
                atCarrier.run();
                exchange.sendResponseHeaders(200, 1);
                exchange.getResponseBody().write("5".getBytes(UTF_8));
            }
        });
        carrier.setExecutor(carrierThreads);
        carrier.start();
    }

    /** The command line of an instance. */
    String[] arguments(String profile, int port, String... more) {
        List<String> all = new ArrayList<>(List.of(
                "--spring.config.location=classpath:shop/application.yml",
                "--spring.profiles.active=" + profile,
                "--spring.main.banner-mode=off",
                "--server.address=" + Server.HOST,
                "--server.port=" + port,
                "--shop.instance=shop-" + port,
                "--shop.nodes=" + relays.stream().map(Relay::node).collect(Collectors.joining(",")),
                "--shop.public-key=" + publicKey,
                "--shop.carrier=http://" + Server.HOST + ":"
                        + carrier.getAddress().getPort()));
        all.addAll(List.of(more));
        return all.toArray(String[]::new);
    }

    Answer get(int port, String caller, String path) {
        return send(request(port, caller, path));
    }

    Answer post(int port, String caller, String path) {
        return post(port, caller, path, "");
    }

    Answer post(int port, String caller, String path, String json) {
        return send(request(port, caller, path)
                .header("Content-Type", "application/json")
                .POST(BodyPublishers.ofString(json)));
    }

    private HttpRequest.Builder request(int port, String caller, String path) {
        var request = HttpRequest.newBuilder(URI.create("http://" + Server.HOST + ":" + port + path))
                .timeout(Duration.ofSeconds(60));
        return caller.equals(ANONYMOUS)
                ? request
                : request.header("Authorization", "Bearer " + tokens.computeIfAbsent(caller, this::tokenOf));
    }

    private String tokenOf(String caller) {
        var claims = new JWTClaimsSet.Builder()
                .subject("someone")
                .claim(caller.equals(ADMIN) ? "scope" : "tenant_id", caller);
        SignedJWT token = new SignedJWT(new JWSHeader(JWSAlgorithm.RS256), claims.build());
        try {
            token.sign(new RSASSASigner(key));
        } catch (JOSEException e) {
            throw new IllegalStateException(e);
        }
        return token.serialize();
    }

    private Answer send(HttpRequest.Builder request) {
        try {
            HttpResponse<String> response = http.send(request.build(), BodyHandlers.ofString());
            return new Answer(response.statusCode(), response.body());
        } catch (IOException unanswered) {
            return new Answer(0, unanswered.toString());
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new IllegalStateException(e);
        }
    }

    @Override
    public void close() {
        carrier.stop(0);
        carrierThreads.shutdownNow();
        relays.forEach(Relay::close);
        database.close();
    }

    /** @param status 0 if none came */
    record Answer(int status, String body) {
        boolean ok() {
            return status == 200;
        }

        JsonNode json() {
            assertThat(status).as(body).isEqualTo(200);
            return JsonMapper.shared().readTree(body);
        }

        List<String> texts() {
            return json().valueStream().map(JsonNode::asString).toList();
        }
    }
}
