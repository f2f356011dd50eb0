package com.kiwify.fabric.client.model.key;

import java.time.Instant;
import java.util.List;

/** An API key without its secret. A null {@code team}, {@code sources} or {@code definitions} means all. */
public record ApiKey(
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
    String etag) {}
