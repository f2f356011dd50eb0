package com.kiwify.fabric.client.model.saga;

import java.util.List;

/** The pending sources were unreachable, and still hold receipts of the saga. The server retries them. */
public record Erasure(String sagaId, List<String> pendingSources) {}
