using System.Text.Json.Nodes;
using static Kiwify.Kiwi.Fabric.Client.Call;

namespace Kiwify.Kiwi.Fabric.Client;

/// <summary>The changes that an apply made or, after a dry run, would make.</summary>
public sealed record ApplyResult(IReadOnlyList<ResourceChange> Changes, int UnchangedCount);

/// <summary>Each difference has a <c>pointer</c>, and the masked values <c>before</c> and <c>after</c>.</summary>
public sealed record ResourceChange(string Kind, string Action, string Name, IReadOnlyList<JsonObject> Differences);

/// <summary>Applies and exports sources, capabilities, virtual tables and definitions as documents.</summary>
public sealed class Resources
{
    private readonly Transport transport;

    internal Resources(Transport transport) => this.transport = transport;

    /// <summary>
    /// Stores all the resources, or none. With <paramref name="prune"/>, deletes the other resources of the set.
    /// </summary>
    public Task<ApplyResult> ApplyAsync(
        IEnumerable<object> resources,
        bool dryRun = false,
        bool prune = false,
        string? set = null,
        CancellationToken cancellationToken = default) =>
        transport.SendAsync<ApplyResult>(
            new(HttpMethod.Post, BuildPath("apply"), new { resources, dryRun, prune, set }), cancellationToken);

    /// <summary>Returns the documents that <see cref="ApplyAsync"/> takes, with their secrets masked.</summary>
    public Task<IReadOnlyList<JsonObject>> ExportAsync(CancellationToken cancellationToken = default) =>
        transport.ListAsync<JsonObject>(Get(BuildPath("export")), "resources", cancellationToken);
}
