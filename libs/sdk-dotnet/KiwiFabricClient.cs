namespace Kiwify.Kiwi.Fabric.Client;

public sealed record KiwiFabricOptions
{
    /// <summary>The timeout of each request except uploads. The server's query timeout is five minutes.</summary>
    public TimeSpan Timeout { get; init; } = TimeSpan.FromSeconds(330);

    /// <summary>The maximum number of retries of an idempotent call.</summary>
    public int Retries { get; init; } = 4;

    /// <summary>For a key that sees all teams: the team as which every call acts.</summary>
    public string? Team { get; init; }
}

/// <summary>
/// A thread-safe Kiwi Fabric client. A request is any object that serializes to the JSON of the HTTP API, such as an
/// anonymous object, a dictionary or a <c>JsonNode</c>. A call that fails throws a <see cref="KiwiFabricException"/>.
/// </summary>
public sealed class KiwiFabricClient(string url, string apiKey, KiwiFabricOptions? options = null) : IDisposable
{
    private readonly Transport transport = new(url, apiKey, options ?? new());

    public Sagas Sagas => new(transport);
    public BulkOperations BulkOperations => new(transport);
    public Definitions Definitions => new(transport);
    public DataSources DataSources => new(transport);
    public Capabilities Capabilities => new(transport);
    public VirtualTables VirtualTables => new(transport);
    public Files Files => new(transport);
    public Resources Resources => new(transport);
    public Keys Keys => new(transport);
    public Audit Audit => new(transport);

    /// <summary>Runs one T-SQL <c>SELECT</c>. Parameters are named without the <c>@</c>.</summary>
    public Task<QueryResult> QueryAsync(
        string sql, object? parameters = null, CancellationToken cancellationToken = default) =>
        transport.SendAsync<QueryResult>(
            new(HttpMethod.Post, Call.BuildPath("query"), new { sql, parameters }, IsIdempotent: true),
            cancellationToken);

    /// <summary>Returns the name, scopes and grants of this client's API key.</summary>
    public Task<Caller> MeAsync(CancellationToken cancellationToken = default) =>
        transport.SendAsync<Caller>(Call.Get(Call.BuildPath("me")), cancellationToken);

    public void Dispose() => transport.Dispose();

    public override string ToString() => $"KiwiFabricClient({transport.Url})";
}
