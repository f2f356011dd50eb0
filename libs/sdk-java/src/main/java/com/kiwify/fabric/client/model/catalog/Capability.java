package com.kiwify.fabric.client.model.catalog;

import java.util.List;
import java.util.Map;

/** A registered table or procedure. */
public record Capability(
    String dataSourceName,
    String tableName,
    String sourceName,
    String description,
    String kind,
    List<Column> columns,
    String identityColumn,
    List<String> keyColumns,
    String predicateCapabilities,
    boolean supportsProjection,
    boolean supportsPaging,
    Map<String, Object> options,
    Workbook workbook,
    String etag) {
  public record Column(String name, String type, Boolean isNullable, Integer precision, Integer scale) {}

  /** The sheet that a table reads, and the names of all sheets. Null for a table that reads no workbook. */
  public record Workbook(String sheet, List<String> sheets) {}
}
