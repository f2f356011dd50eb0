using static Kiwify.Kiwi.Fabric.Client.Call;

namespace Kiwify.Kiwi.Fabric.Client;

/// <summary>The id is null after a dry run.</summary>
public sealed record CreatedBulkOperation(string? Id, int MatchedCount);

/// <summary>The progress of a bulk operation, with its first 1,000 failures.</summary>
public sealed record BulkOperation(
    string Id,
    string Action,
    string? Note,
    string Status,
    int MatchedCount,
    int SucceededCount,
    int FailedCount,
    IReadOnlyList<BulkFailure> Failures);

/// <summary>It has a step id if the match is a gap.</summary>
public sealed record BulkFailure(string SagaId, string? StepId, string Code, string Message, string? Team = null);

/// <summary>
/// Cancels or reruns all sagas that match a filter, or retries or accepts their gaps, in the background.
/// </summary>
public sealed class BulkOperations
{
    private const int MinPollDelayMs = 10;
    private const int MaxPollDelayMs = 250;

    private readonly Transport transport;

    internal BulkOperations(Transport transport) => this.transport = transport;

    /// <summary>Returns as soon as the operation is stored. A dry run only counts the matches.</summary>
    public Task<CreatedBulkOperation> CreateAsync(
        string action,
        object filter,
        string? note = null,
        bool dryRun = false,
        CancellationToken cancellationToken = default) =>
        transport.SendAsync<CreatedBulkOperation>(
            new(HttpMethod.Post, BuildPath("bulk-operations"), new { action, filter, note, dryRun }),
            cancellationToken);

    public Task<BulkOperation> GetAsync(string id, CancellationToken cancellationToken = default) =>
        transport.SendAsync<BulkOperation>(Get(BuildPath("bulk-operations", id)), cancellationToken);

    /// <summary>Returns immediately. The operation ends after its current batch.</summary>
    public Task<BulkOperation> StopAsync(string id, CancellationToken cancellationToken = default) =>
        transport.SendAsync<BulkOperation>(
            new(HttpMethod.Post, BuildPath("bulk-operations", id, "stop"), IsIdempotent: true), cancellationToken);

    /// <summary>Waits until the operation is completed or stopped.</summary>
    public async Task<BulkOperation> WaitAsync(string id, CancellationToken cancellationToken = default)
    {
        var operation = await GetAsync(id, cancellationToken).ConfigureAwait(false);
        var poll = Get(BuildPath("bulk-operations", id)) with { HasExtendedRetries = true };
        var delayMs = MinPollDelayMs;
        while (operation.Status == "running")
        {
            await Task.Delay(delayMs, cancellationToken).ConfigureAwait(false);
            delayMs = Math.Min(2 * delayMs, MaxPollDelayMs);
            operation = await transport.SendAsync<BulkOperation>(poll, cancellationToken).ConfigureAwait(false);
        }
        return operation;
    }
}
