package com.kiwify.fabric.client.model.saga;

import java.time.Instant;
import java.util.Map;

/** A step, or its compensation, whose id ends in ":compensation". */
public record StepResult(
    String id,
    String status,
    boolean success,
    int attempts,
    long durationMs,
    Map<String, Object> output,
    String errorMessage,
    Instant nextAttemptAt) {}
