package com.kiwify.fabric.client.model.saga;

/** The id is null after a dry run. */
public record CreatedBulkOperation(String id, int matchedCount) {}
