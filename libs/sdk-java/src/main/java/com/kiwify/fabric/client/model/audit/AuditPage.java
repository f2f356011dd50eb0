package com.kiwify.fabric.client.model.audit;

import java.time.Instant;
import java.util.List;
import java.util.Map;

/** Audit entries, newest first. The last page has no cursor. */
public record AuditPage(List<Entry> entries, String nextCursor) {
  /** {@code by} is the name of the key that made the change. */
  public record Entry(
      Instant at, String by, String action, String target, List<String> changedFields, Map<String, Object> details) {}
}
