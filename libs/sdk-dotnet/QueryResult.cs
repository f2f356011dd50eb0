using System.Text.Json;
using System.Text.Json.Serialization;

namespace Kiwify.Kiwi.Fabric.Client;

/// <summary>Each row is a JSON object, keyed by column name, whose numbers have all their digits.</summary>
public sealed record QueryResult(
    IReadOnlyList<JsonElement> Rows,
    [property: JsonRequired] long RowCount,
    IReadOnlyList<Column> Columns,
    string OriginalSql,
    double TotalMs,
    string RequestId,
    IReadOnlyList<SourceSummary> SourceSummaries)
{
    /// <summary>
    /// Maps columns to properties, ignoring case. Throws if a number does not fit a <c>decimal</c> exactly.
    /// </summary>
    public IReadOnlyList<T> RowsAs<T>() => [.. Rows.Select(row => row.Deserialize<T>(Json.Options)!)];
}

public sealed record Column(string Name, string Type, int? Precision, int? Scale);

public sealed record SourceSummary(
    string DataSourceName,
    string TableName,
    long? RowsFetched,
    double StartMs,
    double DurationMs,
    bool PredicatePushdown,
    bool ProjectionPushdown,
    bool PagingPushdown,
    bool AggregatePushdown,
    IReadOnlyList<string> JoinedTables,
    IReadOnlyList<string> PushedPredicates,
    IReadOnlyList<string> PushedKeys,
    string ExecutedSql);
