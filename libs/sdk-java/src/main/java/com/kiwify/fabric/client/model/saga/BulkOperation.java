package com.kiwify.fabric.client.model.saga;

import java.util.List;

/** The progress of a bulk operation, with its first 1,000 failures. */
public record BulkOperation(
    String id,
    String action,
    String note,
    String status,
    int matchedCount,
    int succeededCount,
    int failedCount,
    List<Failure> failures) {
  /** It has a step id if the match is a gap. */
  public record Failure(String sagaId, String stepId, String code, String message, String team) {}
}
