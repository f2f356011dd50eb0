package com.kiwify.fabric.client.model.saga;

import java.time.Instant;
import java.util.Map;

/** A saga in a list. */
public record SagaSummary(
    String sagaId,
    String name,
    boolean success,
    String status,
    Instant createdAt,
    long durationMs,
    String errorMessage,
    Map<String, String> labels,
    String team) {}
