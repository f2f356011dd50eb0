package com.kiwify.fabric.client.model.key;

import java.time.Instant;
import java.util.List;

/** The fields of {@link ApiKey}, and the secret {@code key}, which no other response contains. */
public record CreatedApiKey(
    String id,
    String name,
    List<String> scopes,
    List<String> areas,
    String team,
    List<String> sources,
    List<String> definitions,
    boolean inlineSteps,
    Instant createdAt,
    Instant expiresAt,
    String prefix,
    Instant lastUsedAt,
    String etag,
    String key) {
  /** Omits {@code key}, so that it is not logged. */
  @Override
  public String toString() {
    return "CreatedApiKey[id=" + id + ", name=" + name + "]";
  }
}
