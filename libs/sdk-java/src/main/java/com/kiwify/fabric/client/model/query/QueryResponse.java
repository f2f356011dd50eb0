package com.kiwify.fabric.client.model.query;

import java.util.List;
import java.util.Map;

/** A query's result. Each value in its rows is null, or has the Java class of its column's type. */
public record QueryResponse(
    List<Map<String, Object>> rows,
    long rowCount,
    List<Column> columns,
    String originalSql,
    double totalMs,
    String requestId,
    List<SourceSummary> sourceSummaries) {}
