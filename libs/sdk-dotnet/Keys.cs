using System.Text.Json;
using static Kiwify.Kiwi.Fabric.Client.Call;

namespace Kiwify.Kiwi.Fabric.Client;

/// <summary>The name, scopes and grants of an API key.</summary>
public record Caller
{
    public required string Name { get; init; }
    public required IReadOnlyList<string> Scopes { get; init; }
    public required IReadOnlyList<string> Areas { get; init; }

    /// <summary>Null if the key sees all teams.</summary>
    public string? Team { get; init; }

    /// <summary>Null if the key may use all sources.</summary>
    public IReadOnlyList<string>? Sources { get; init; }

    /// <summary>Null if the key may use all definitions.</summary>
    public IReadOnlyList<string>? Definitions { get; init; }

    public required bool InlineSteps { get; init; }
}

public record ApiKey : Caller
{
    public required string Id { get; init; }
    public required DateTimeOffset CreatedAt { get; init; }
    public DateTimeOffset? ExpiresAt { get; init; }
    public string? Prefix { get; init; }
    public DateTimeOffset? LastUsedAt { get; init; }
    public required string Etag { get; init; }
}

public sealed record CreatedApiKey : ApiKey
{
    /// <summary>The secret key, which no other response contains.</summary>
    public required string Key { get; init; }

    /// <summary>Omits <see cref="Key"/>, so that it is not logged.</summary>
    public override string ToString() => $"CreatedApiKey {{ Id = {Id}, Name = {Name} }}";
}

/// <summary>Manages API keys. Needs the scope <c>admin</c>.</summary>
public sealed class Keys
{
    private readonly Transport transport;

    internal Keys(Transport transport) => this.transport = transport;

    /// <summary>
    /// Takes <c>name</c>, <c>scopes</c>, <c>team</c>, <c>sources</c>, <c>definitions</c>, <c>areas</c>,
    /// <c>inlineSteps</c> and <c>expiresAt</c>.
    /// </summary>
    public Task<CreatedApiKey> CreateAsync(object fields, CancellationToken cancellationToken = default) =>
        transport.SendAsync<CreatedApiKey>(new(HttpMethod.Post, BuildPath("keys"), fields), cancellationToken);

    /// <summary>Lists the keys that are not revoked.</summary>
    public Task<IReadOnlyList<ApiKey>> ListAsync(CancellationToken cancellationToken = default) =>
        transport.ListAsync<ApiKey>(Get(BuildPath("keys")), "keys", cancellationToken);

    /// <summary>Updates a key. An omitted field keeps its value, and null restores its default.</summary>
    public Task<ApiKey> UpdateAsync(string id, object changes, CancellationToken cancellationToken = default) =>
        UpdateAsync(id, changes, null, cancellationToken);

    /// <summary>Updates a key, unless the etag in <paramref name="ifMatch"/> is stale.</summary>
    public Task<ApiKey> UpdateAsync(string id, object changes, string? ifMatch, CancellationToken cancellationToken = default) =>
        transport.SendAsync<ApiKey>(new(HttpMethod.Put, BuildPath("keys", id), changes) { IfMatch = ifMatch }, cancellationToken);

    public Task RevokeAsync(string id, CancellationToken cancellationToken = default) =>
        transport.SendAsync<JsonElement>(new(HttpMethod.Delete, BuildPath("keys", id)), cancellationToken);
}
