package com.kiwify.fabric.client.model.query;

import java.util.List;

/** The request that a query sent for one table, with its row count and duration. */
public record SourceSummary(
    String dataSourceName,
    String tableName,
    Long rowsFetched,
    double startMs,
    double durationMs,
    boolean predicatePushdown,
    boolean projectionPushdown,
    boolean pagingPushdown,
    boolean aggregatePushdown,
    List<String> joinedTables,
    List<String> pushedPredicates,
    List<String> pushedKeys,
    String executedSql) {}
