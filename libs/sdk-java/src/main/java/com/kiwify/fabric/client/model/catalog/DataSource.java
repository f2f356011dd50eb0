package com.kiwify.fabric.client.model.catalog;

import java.util.Map;

/** A registered database or service, with its secrets masked. It is not active while it is paused. */
public record DataSource(
    String id,
    String name,
    String type,
    String subType,
    String connectionStringTemplate,
    String description,
    String username,
    Map<String, Object> options,
    boolean isActive,
    String lastError,
    String etag) {}
