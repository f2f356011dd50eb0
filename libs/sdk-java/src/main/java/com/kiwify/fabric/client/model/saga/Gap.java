package com.kiwify.fabric.client.model.saga;

import java.util.List;
import java.util.Map;

/** A step that was neither undone nor proved harmless. It has a saga id and a team only in the list of open gaps. */
public record Gap(
    String sagaId,
    String stepId,
    String operation,
    String target,
    String reason,
    String message,
    List<String> actions,
    Map<String, Object> details,
    Map<String, String> accepted,
    String team) {}
