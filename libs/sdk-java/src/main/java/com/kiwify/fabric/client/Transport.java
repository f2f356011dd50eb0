package com.kiwify.fabric.client;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import java.io.IOException;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collection;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.stream.Stream;

/** The HTTP layer: authentication, connection pooling and retries. */
final class Transport {
  private static final Duration CONNECT_TIMEOUT = Duration.ofSeconds(10);
  private static final long INITIAL_BACKOFF_MS = 250;
  private static final long MAX_BACKOFF_MS = 4000;
  private static final long MAX_RETRY_AFTER_MS = 30_000;

  /** With the backoff, this many retries take about a minute. */
  private static final int EXTENDED_RETRY_COUNT = 20;

  final String url;
  final Duration timeout;
  private final int retries;
  private final String team;
  private final String authorization;
  private final HttpClient http =
      HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).connectTimeout(CONNECT_TIMEOUT).build();

  Transport(String url, String apiKey, Duration timeout, int retries, String team) {
    // The messages omit the values, in case a secret was passed as the wrong argument.
    if (url == null || !url.matches("https?://[^\\s/?#@]+(/[^\\s?#]*)?")) {
      throw new IllegalArgumentException(
          "The URL must be like http://localhost:8080, with no user, query or fragment.");
    }
    if (apiKey == null || !apiKey.strip().matches("[ -~]+")) {
      throw new IllegalArgumentException("The API key must be one line of ASCII text.");
    }
    this.url = url.replaceAll("/+$", "");
    this.timeout = timeout;
    this.retries = retries;
    this.team = team;
    authorization = "Bearer " + apiKey.strip();
  }

  /** Builds an API path, escaping each name so that it is a single segment. */
  static String buildPath(String... names) {
    if (Arrays.asList(names).contains("")) {
      throw new IllegalArgumentException("A name or an id cannot be empty.");
    }
    return Arrays.stream(names)
        .map(name -> name.matches("\\.\\.?") ? name.replace(".", "%2E") : encode(name))
        .collect(joining("/", "/api/", ""));
  }

  static String buildQueryString(Map<String, ?> values) {
    return values.entrySet().stream()
        .filter(entry -> entry.getValue() != null)
        .flatMap(entry -> encodeParameter(entry.getKey(), entry.getValue()))
        .collect(joining("&", "?", ""));
  }

  /** A collection repeats the parameter. */
  private static Stream<String> encodeParameter(String name, Object value) {
    Stream<?> items = value instanceof Collection<?> collection ? collection.stream() : Stream.of(value);
    return items.map(item -> encode(name) + "=" + encode(Json.MAPPER.convertValue(item, String.class)));
  }

  private static String encode(String text) {
    return URLEncoder.encode(text, UTF_8).replace("+", "%20");
  }

  HttpRequest.Builder buildRequest(String path) {
    String teamQuery = team == null ? "" : (path.contains("?") ? "&" : "?") + "team=" + encode(team);
    return HttpRequest.newBuilder(URI.create(url + path + teamQuery)).header("Authorization", authorization);
  }

  HttpRequest.Builder buildRequest(String method, String path, Object body) {
    return body == null
        ? buildRequest(path).method(method, BodyPublishers.noBody())
        : buildRequest(path)
            .method(method, BodyPublishers.ofByteArray(Json.write(body)))
            .header("Content-Type", "application/json");
  }

  <T> T get(String path, Class<T> type) {
    return sendWithRetries(buildRequest(path), type);
  }

  /** Sends a PUT once. It is unconditional if {@code ifMatch} is null. */
  <T> T put(String path, Object body, String ifMatch, Class<T> type) {
    var request = buildRequest("PUT", path, body);
    return sendOnce(ifMatch == null ? request : request.header("If-Match", ifMatch), type);
  }

  /** Sends a GET, retrying long enough to survive a server restart, unless retries are disabled. */
  <T> T getAcrossRestarts(String path, Class<T> type) {
    return send(buildRequest(path), type, retries == 0 ? 0 : Math.max(retries, EXTENDED_RETRY_COUNT));
  }

  <T> T sendOnce(HttpRequest.Builder request, Class<T> type) {
    return sendOnce(request, type, timeout.toMillis());
  }

  <T> T sendOnce(HttpRequest.Builder request, Class<T> type, long timeoutMs) {
    return readResponse(sendRequest(request.build(), timeoutMs), type);
  }

  <T> T sendWithRetries(HttpRequest.Builder request, Class<T> type) {
    return send(request, type, retries);
  }

  private <T> T send(HttpRequest.Builder request, Class<T> type, int retryCount) {
    for (int attempt = 0; attempt < retryCount; attempt++) {
      double delayMs = Math.min(INITIAL_BACKOFF_MS * Math.pow(2, attempt), MAX_BACKOFF_MS);
      delayMs *= ThreadLocalRandom.current().nextDouble(0.5, 1);
      try {
        HttpResponse<byte[]> response = sendRequest(request.build(), timeout.toMillis());
        if (!isTransientError(response)) {
          return readResponse(response, type);
        }
        String retryAfter = response.headers().firstValue("Retry-After").orElse("");
        delayMs += retryAfter.matches("\\d+") ? Math.min(1000 * Double.parseDouble(retryAfter), MAX_RETRY_AFTER_MS) : 0;
      } catch (TransportException error) {
        if (error.getCause() instanceof TimeoutException || error.getCause() instanceof InterruptedException) {
          throw error;
        }
      }
      sleep((long) delayMs);
    }
    return sendOnce(request, type);
  }

  static void sleep(long ms) {
    try {
      Thread.sleep(ms);
    } catch (InterruptedException error) {
      throw createInterruptedError(error);
    }
  }

  /** Applies the timeout to the whole response. HttpRequest's own timeout covers only the headers. */
  private HttpResponse<byte[]> sendRequest(HttpRequest request, long timeoutMs) {
    var responseFuture = http.sendAsync(request, BodyHandlers.ofByteArray());
    try {
      return responseFuture.get(timeoutMs, TimeUnit.MILLISECONDS);
    } catch (ExecutionException error) {
      throw new TransportException(
          "No complete response arrived from " + url + ": " + error.getCause(), error.getCause());
    } catch (TimeoutException error) {
      throw new TransportException("No complete response arrived from " + url + " in " + timeoutMs + " ms.", error);
    } catch (InterruptedException error) {
      throw createInterruptedError(error);
    } finally {
      responseFuture.cancel(true);
    }
  }

  private <T> T readResponse(HttpResponse<byte[]> response, Class<T> type) {
    int status = response.statusCode();
    try {
      if (status >= 300) {
        throw ApiException.fromProblem(
            isProblem(response)
                ? Json.MAPPER.readValue(response.body(), ApiException.Problem.class)
                : new ApiException.Problem(
                    status, null, "The server responded with status " + status + ".", null, null));
      }
      return type == Void.class ? null : Json.MAPPER.readValue(response.body(), type);
    } catch (IOException error) {
      throw new TransportException("The response from " + url + " is truncated or is not from Kiwi Fabric.", error);
    }
  }

  /** A gateway's 502 or 504 is transient. The server's own reports a source or query failure, which recurs. */
  private static boolean isTransientError(HttpResponse<?> response) {
    int status = response.statusCode();
    return status == 429 || status == 503 || ((status == 502 || status == 504) && !isProblem(response));
  }

  private static boolean isProblem(HttpResponse<?> response) {
    return response.headers().firstValue("Content-Type").orElse("").startsWith("application/problem+json");
  }

  private static TransportException createInterruptedError(InterruptedException error) {
    Thread.currentThread().interrupt();
    return new TransportException("The thread was interrupted while it waited for the server.", error);
  }
}
