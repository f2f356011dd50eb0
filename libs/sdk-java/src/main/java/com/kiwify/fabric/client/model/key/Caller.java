package com.kiwify.fabric.client.model.key;

import java.util.List;

/** The name, scopes and grants of an API key. A null {@code team}, {@code sources} or {@code definitions} means all. */
public record Caller(
    String name,
    List<String> scopes,
    List<String> areas,
    String team,
    List<String> sources,
    List<String> definitions,
    boolean inlineSteps) {}
