using System.Text.Json;
using static Kiwify.Kiwi.Fabric.Client.Call;

namespace Kiwify.Kiwi.Fabric.Client;

/// <summary>A registered database or service, with its secrets masked. It is not active while it is paused.</summary>
public sealed record DataSource(
    string Id,
    string Name,
    string Type,
    string? SubType,
    string ConnectionStringTemplate,
    string? Description,
    string? Username,
    JsonElement Options,
    bool IsActive,
    string? LastError = null,
    string? Etag = null);

public sealed record SourceTest(bool Ok, string Message);

/// <summary>A registered table or procedure.</summary>
public sealed record Capability(
    string DataSourceName,
    string TableName,
    string SourceName,
    string? Description,
    string Kind,
    IReadOnlyList<CapabilityColumn> Columns,
    string? IdentityColumn,
    IReadOnlyList<string> KeyColumns,
    string PredicateCapabilities,
    bool SupportsProjection,
    bool SupportsPaging,
    JsonElement Options,
    Workbook? Workbook = null,
    string? Etag = null);

/// <summary>The sheet that a table reads, and the names of all sheets of its workbook.</summary>
public sealed record Workbook(string Sheet, IReadOnlyList<string> Sheets);

public sealed record CapabilityColumn(string Name, string Type, bool? IsNullable, int? Precision, int? Scale);

/// <summary>A saved query. Its error is set when a change to a table that it uses has invalidated it.</summary>
public sealed record VirtualTable(
    string Name, string? Description, string Sql, IReadOnlyList<string> Uses, IReadOnlyList<Column> Columns, string? Error,
    string? Etag = null);

/// <summary>A catalog collection whose resources can be created and updated.</summary>
public class Registry<T> : Named<T>
{
    internal Registry(Transport transport, string route, string listKey) : base(transport, route, listKey) { }

    public Task<T> CreateAsync(object fields, CancellationToken cancellationToken = default) =>
        Transport.SendAsync<T>(new(HttpMethod.Post, BuildPath(Route), fields), cancellationToken);

    /// <summary>Updates a resource. An omitted field keeps its value.</summary>
    public Task<T> UpdateAsync(string name, object changes, CancellationToken cancellationToken = default) =>
        UpdateAsync(name, changes, null, cancellationToken);

    /// <summary>Updates a resource, unless the etag in <paramref name="ifMatch"/> is stale.</summary>
    public Task<T> UpdateAsync(string name, object changes, string? ifMatch, CancellationToken cancellationToken = default) =>
        Transport.SendAsync<T>(new(HttpMethod.Put, BuildPath(Route, name), changes) { IfMatch = ifMatch }, cancellationToken);
}

public sealed class VirtualTables : Registry<VirtualTable>
{
    internal VirtualTables(Transport transport) : base(transport, "virtual-tables", "virtualTables") { }
}

public sealed class DataSources : Registry<DataSource>
{
    internal DataSources(Transport transport) : base(transport, "datasources", "dataSources") { }

    /// <summary>With <paramref name="cascade"/>, also deletes the source's capabilities.</summary>
    public Task DeleteAsync(string name, bool cascade, CancellationToken cancellationToken = default) =>
        Transport.SendAsync<JsonElement>(
            new(HttpMethod.Delete, BuildPath(Route, name) + (cascade ? "?cascade=true" : "")), cancellationToken);

    public Task<SourceTest> TestAsync(string name, CancellationToken cancellationToken = default) =>
        Transport.SendAsync<SourceTest>(
            new(HttpMethod.Post, BuildPath(Route, name, "test"), IsIdempotent: true), cancellationToken);

    public Task<IReadOnlyList<Capability>> DiscoverAsync(
        string name,
        bool register = false,
        string? prefix = null,
        IEnumerable<string>? tables = null,
        CancellationToken cancellationToken = default) =>
        Transport.ListAsync<Capability>(
            new(HttpMethod.Post, BuildPath(Route, name, "discover"), new { register, prefix, tables }),
            "tables",
            cancellationToken);

    /// <summary>Updates the columns of the source's registered tables, and returns those tables.</summary>
    public Task<IReadOnlyList<Capability>> RefreshAsync(
        string name, IEnumerable<string>? tables = null, CancellationToken cancellationToken = default) =>
        Transport.ListAsync<Capability>(
            new(HttpMethod.Post, BuildPath(Route, name, "discover"), new { refresh = true, tables }),
            "tables",
            cancellationToken);
}

public sealed class Capabilities : Registry<Capability>
{
    internal Capabilities(Transport transport) : base(transport, "capabilities", "capabilities") { }

    /// <summary>Runs an <c>SpRead</c> procedure.</summary>
    public Task<QueryResult> ExecuteAsync(
        string name, object? parameters = null, CancellationToken cancellationToken = default) =>
        Transport.SendAsync<QueryResult>(
            new(HttpMethod.Post, BuildPath(Route, name, "execute"), new { parameters }, IsIdempotent: true),
            cancellationToken);
}
