using System.Globalization;
using System.Text.Json;
using System.Text.Json.Nodes;
using static Kiwify.Kiwi.Fabric.Client.Call;

namespace Kiwify.Kiwi.Fabric.Client;

/// <summary>The status can list several, separated by commas.</summary>
public sealed record SagaFilter(
    string? Status = null,
    string? Name = null,
    string? Table = null,
    DateTimeOffset? From = null,
    DateTimeOffset? To = null,
    int? Limit = null,
    string? Cursor = null)
{
    /// <summary>The labels that a saga must have, each as <c>key:value</c>.</summary>
    public IReadOnlyList<string> Labels { get; init; } = [];
}

/// <summary>Runs and inspects sagas. A cancellation token cancels the wait, not the saga.</summary>
public sealed class Sagas
{
    /// <summary>Below the one-minute response timeout of many gateways.</summary>
    private const int MaxWaitSeconds = 30;
    private const int InitialPollIntervalMs = 50;
    private const int MaxPollIntervalMs = 1000;

    private readonly Transport transport;
    private readonly string preferWait;

    internal Sagas(Transport transport)
    {
        this.transport = transport;
        var timeout = transport.Options.Timeout;
        var seconds = timeout == Timeout.InfiniteTimeSpan
            ? MaxWaitSeconds
            : Math.Min(timeout.TotalSeconds / 2, MaxWaitSeconds);
        preferWait = $"wait={(int)seconds}";
    }

    /// <summary>
    /// Runs a saga until it ends or needs attention. A compensated saga is a result, not an exception.
    /// </summary>
    public Task<SagaResult> RunAsync(object saga, CancellationToken cancellationToken = default) =>
        PostSagaAsync(saga, call => PollUntilInactiveAsync(call, cancellationToken));

    /// <summary>Returns as soon as the saga is stored.</summary>
    public Task<SagaResult> SubmitAsync(object saga, CancellationToken cancellationToken = default) =>
        PostSagaAsync(
            saga, call => transport.SendAsync<SagaResult>(call with { Prefer = "respond-async" }, cancellationToken));

    /// <summary>Waits until the saga ends or needs attention, and returns its result.</summary>
    public Task<SagaResult> WaitAsync(string sagaId, CancellationToken cancellationToken = default) =>
        PollUntilInactiveAsync(Get(BuildPath("sagas", sagaId)), cancellationToken);

    public Task<Plan> PlanAsync(object saga, CancellationToken cancellationToken = default) =>
        transport.SendAsync<Plan>(
            new(HttpMethod.Post, BuildPath("sagas", "plan"), saga, IsIdempotent: true), cancellationToken);

    /// <summary>
    /// Tests that a saga's compensations restore its databases, with real writes. Takes <c>saga</c>, <c>stubs</c> and
    /// <c>ignore</c>. A test that fails is a result, not an exception.
    /// </summary>
    public Task<SagaTestResult> TestAsync(object test, CancellationToken cancellationToken = default) =>
        transport.SendAsync<SagaTestResult>(new(HttpMethod.Post, BuildPath("saga-tests"), test), cancellationToken);

    public Task<SagaResult> GetAsync(string sagaId, CancellationToken cancellationToken = default) =>
        transport.SendAsync<SagaResult>(Get(BuildPath("sagas", sagaId)), cancellationToken);

    /// <summary>Lists sagas, newest first.</summary>
    public Task<SagaPage> ListAsync(SagaFilter? filter = null, CancellationToken cancellationToken = default)
    {
        var (status, name, table, from, to, limit, cursor) = filter ?? new();
        var query = BuildQueryString([
            .. (filter?.Labels ?? []).Select(label => ("label", (string?)label)),
            ("status", status), ("name", name), ("table", table),
            ("from", from?.ToString("O")), ("to", to?.ToString("O")),
            ("limit", limit?.ToString(CultureInfo.InvariantCulture)), ("cursor", cursor)]);
        return transport.SendAsync<SagaPage>(Get(BuildPath("sagas") + query), cancellationToken);
    }

    /// <summary>Cancels a saga and returns immediately. <see cref="WaitAsync"/> waits for the compensation.</summary>
    public Task<SagaResult> CancelAsync(string sagaId, CancellationToken cancellationToken = default) =>
        transport.SendAsync<SagaResult>(
            new(HttpMethod.Post, BuildPath("sagas", sagaId, "cancel"), IsIdempotent: true), cancellationToken);

    /// <summary>Erases a finished saga that has no open gap. Its id stays taken.</summary>
    public Task<Erasure> EraseAsync(string sagaId, CancellationToken cancellationToken = default) =>
        transport.SendAsync<Erasure>(
            new(HttpMethod.Delete, BuildPath("sagas", sagaId), IsIdempotent: true), cancellationToken);

    /// <summary>
    /// Starts a new saga from a compensated one, and returns as soon as it is stored. It starts at most one.
    /// </summary>
    public Task<SagaResult> RerunAsync(
        string sagaId, object? parameters = null, string? rerunId = null, CancellationToken cancellationToken = default)
    {
        var body = new { parameters, sagaId = rerunId };
        var call = new Call(HttpMethod.Post, BuildPath("sagas", sagaId, "rerun"), body, IsIdempotent: true);
        return transport.SendAsync<SagaResult>(call with { Prefer = "respond-async" }, cancellationToken);
    }

    /// <summary>Delivers the body to the saga's <c>wait</c> steps for this signal, and returns immediately.</summary>
    public Task<SagaResult> SignalAsync(
        string sagaId, string name, object? body = null, CancellationToken cancellationToken = default) =>
        transport.SendAsync<SagaResult>(
            new(HttpMethod.Post, BuildPath("sagas", sagaId, "signals", name), body, IsIdempotent: true),
            cancellationToken);

    /// <summary>Lists the locks that sagas hold or wait for.</summary>
    public Task<LockPage> LocksAsync(
        int? limit = null, string? cursor = null, CancellationToken cancellationToken = default)
    {
        var query = BuildQueryString(("limit", limit?.ToString(CultureInfo.InvariantCulture)), ("cursor", cursor));
        return transport.SendAsync<LockPage>(Get(BuildPath("locks") + query), cancellationToken);
    }

    /// <summary>Lists the open gaps of all sagas.</summary>
    public Task<GapPage> GapsAsync(
        int? limit = null, string? cursor = null, CancellationToken cancellationToken = default) =>
        GapsAsync(limit, cursor, null, cancellationToken);

    /// <summary>Lists the open gaps that have <paramref name="reason"/>, or all if it is null.</summary>
    public Task<GapPage> GapsAsync(int? limit, string? cursor, string? reason, CancellationToken cancellationToken = default)
    {
        var query = BuildQueryString(
            ("limit", limit?.ToString(CultureInfo.InvariantCulture)), ("cursor", cursor), ("reason", reason));
        return transport.SendAsync<GapPage>(Get(BuildPath("gaps") + query), cancellationToken);
    }

    /// <summary>Applies one of a gap's actions, and waits until the saga ends or needs attention.</summary>
    public Task<SagaResult> RepairAsync(
        string sagaId,
        string stepId,
        string action,
        string? note = null,
        object? output = null,
        CancellationToken cancellationToken = default) =>
        PollUntilInactiveAsync(
            new(HttpMethod.Post, BuildPath("sagas", sagaId, "gaps", stepId), new { action, note, output }),
            cancellationToken);

    /// <summary>
    /// Applies the action <c>force</c>. Fails with status 412 if <paramref name="expectedDetails"/> differs from the
    /// gap's current details.
    /// </summary>
    public Task<SagaResult> ForceAsync(
        string sagaId, string stepId, object expectedDetails, string? note = null, CancellationToken cancellationToken = default) =>
        PollUntilInactiveAsync(
            new(HttpMethod.Post, BuildPath("sagas", sagaId, "gaps", stepId), new { action = "force", note, expectedDetails }),
            cancellationToken);

    private static async Task<SagaResult> PostSagaAsync(object saga, Func<Call, Task<SagaResult>> send)
    {
        var json = JsonSerializer.SerializeToElement(saga, Json.Options);
        var sagaWithId = json.ValueKind == JsonValueKind.Object
            ? JsonObject.Create(json)!
            : throw new ArgumentException(
                "A saga must be an object. For JSON text, pass JsonNode.Parse(text).", nameof(saga));
        sagaWithId["sagaId"] ??= Guid.NewGuid().ToString();
        try
        {
            return await send(new(HttpMethod.Post, BuildPath("sagas"), sagaWithId, IsIdempotent: true))
                .ConfigureAwait(false);
        }
        catch (KiwiFabricException error)
        {
            error.SagaId = sagaWithId["sagaId"]!.ToString();
            throw;
        }
    }

    private async Task<SagaResult> PollUntilInactiveAsync(Call call, CancellationToken cancellationToken)
    {
        var result = await transport.SendAsync<SagaResult>(call with { Prefer = preferWait }, cancellationToken)
            .ConfigureAwait(false);
        var poll = Get(BuildPath("sagas", result.SagaId)) with { HasExtendedRetries = true };
        for (var intervalMs = InitialPollIntervalMs;
             !result.IsSettled;
             intervalMs = Math.Min(2 * intervalMs, MaxPollIntervalMs))
        {
            await Task.Delay(intervalMs, cancellationToken).ConfigureAwait(false);
            result = await transport.SendAsync<SagaResult>(poll, cancellationToken).ConfigureAwait(false);
        }
        return result;
    }
}

/// <summary>Saved, versioned lists of steps. A saga with a <c>definition</c> and <c>parameters</c> runs one.</summary>
public sealed class Definitions : Named<Definition>
{
    internal Definitions(Transport transport) : base(transport, "saga-definitions", "definitions") { }

    public Task<Definition> PutAsync(string name, object definition, CancellationToken cancellationToken = default) =>
        PutAsync(name, definition, null, null, cancellationToken);

    /// <summary>
    /// Saves a version, unless the etag in <paramref name="ifMatch"/> is stale. Masks get the secrets of
    /// <paramref name="fromVersion"/>.
    /// </summary>
    public Task<Definition> PutAsync(
        string name, object definition, string? ifMatch, int? fromVersion = null, CancellationToken cancellationToken = default)
    {
        var path = BuildPath(Route, name) + BuildQueryString(("fromVersion", fromVersion?.ToString(CultureInfo.InvariantCulture)));
        return Transport.SendAsync<Definition>(new(HttpMethod.Put, path, definition) { IfMatch = ifMatch }, cancellationToken);
    }

    public Task<Definition> GetAsync(string name, int version, CancellationToken cancellationToken = default) =>
        Transport.SendAsync<Definition>(Get($"{BuildPath(Route, name)}?version={version}"), cancellationToken);
}
