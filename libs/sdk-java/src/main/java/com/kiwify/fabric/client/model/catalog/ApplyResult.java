package com.kiwify.fabric.client.model.catalog;

import java.util.List;
import java.util.Map;

/** The changes that an apply made or, after a dry run, would make. */
public record ApplyResult(List<Change> changes, int unchangedCount) {
  /** Each difference has a {@code pointer}, and the values {@code before} and {@code after} with secrets masked. */
  public record Change(String kind, String action, String name, List<Map<String, Object>> differences) {}
}
