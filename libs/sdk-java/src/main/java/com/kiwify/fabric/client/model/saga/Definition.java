package com.kiwify.fabric.client.model.saga;

import java.time.Instant;
import java.util.List;
import java.util.Map;

/** One version of a named list of steps. The last error says why its schedule or trigger started no saga. */
public record Definition(
    String name,
    int version,
    String etag,
    String description,
    List<Map<String, Object>> steps,
    Map<String, Object> schedule,
    Instant nextRunAt,
    String lastError,
    Map<String, Object> parameterSchema,
    Object output,
    Map<String, Object> trigger) {}
