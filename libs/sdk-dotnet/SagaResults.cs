using System.Text.Json;
using System.Text.Json.Serialization;

namespace Kiwify.Kiwi.Fabric.Client;

public record SagaSummary(
    string SagaId,
    string? Name,
    bool Success,
    string Status,
    DateTimeOffset CreatedAt,
    long DurationMs,
    string? ErrorMessage)
{
    public IReadOnlyDictionary<string, string>? Labels { get; init; }

    /// <summary>Set only in the list of sagas.</summary>
    public string? Team { get; init; }

    /// <summary>Whether the saga has ended or needs an operator's attention.</summary>
    public bool IsSettled => Status is not ("running" or "compensating");
}

/// <summary>The pending sources were unreachable, and still hold receipts. The server retries them.</summary>
public sealed record Erasure(string SagaId, IReadOnlyList<string> PendingSources);

/// <summary>
/// The current state of a saga: its steps in request order, then its compensations in the order they ran.
/// </summary>
public sealed record SagaResult(
    string SagaId,
    string? Name,
    bool Success,
    string Status,
    DateTimeOffset CreatedAt,
    long DurationMs,
    string? ErrorMessage,
    string? Definition,
    int? Version,
    [property: JsonRequired] IReadOnlyList<StepResult> Steps,
    IReadOnlyList<Gap> Gaps,
    JsonElement? Output = null,
    string? RerunOf = null,
    string? RerunAs = null,
    bool? IsSignalIgnored = null,
    WaitingFor? WaitingFor = null) : SagaSummary(SagaId, Name, Success, Status, CreatedAt, DurationMs, ErrorMessage);

/// <summary>A step, or its compensation, whose id ends in ":compensation".</summary>
public sealed record StepResult(
    string Id,
    string Status,
    bool Success,
    int Attempts,
    long DurationMs,
    JsonElement? Output,
    string? ErrorMessage,
    DateTimeOffset? NextAttemptAt = null);

/// <summary>
/// A step that was neither undone nor proved harmless. It has a saga id only in the list of open gaps.
/// </summary>
public sealed record Gap(
    string? SagaId,
    string StepId,
    string Operation,
    string Target,
    string Reason,
    string Message,
    IReadOnlyList<string> Actions,
    JsonElement Details,
    Acceptance? Accepted)
{
    /// <summary>Set only in the list of open gaps.</summary>
    public string? Team { get; init; }
}

public sealed record Acceptance(string By, string? Note);

public sealed record SagaPage(IReadOnlyList<SagaSummary> Sagas, string? NextCursor);

/// <summary>What a saga waits for. The kind is "lock", "source" or "rate_limit".</summary>
public sealed record WaitingFor(string Kind, string Name);

/// <summary>The saga id is that of the holder, and is null while the first waiter needs another of its locks.</summary>
public sealed record SagaLock(string Name, string? SagaId, int WaiterCount)
{
    public string? Team { get; init; }
}

public sealed record LockPage(IReadOnlyList<SagaLock> Locks, string? NextCursor);

public sealed record GapPage(IReadOnlyList<Gap> Gaps, string? NextCursor);

public sealed record Plan(
    IReadOnlyList<IReadOnlyList<string>> Levels,
    IReadOnlyList<PlannedStep> Steps,
    IReadOnlyList<PossibleGap> PossibleGaps,
    IReadOnlyList<string>? Locks = null);

public sealed record PlannedStep(string Id, IReadOnlyList<string> DependsOn, string Guarantee, string Compensation);

public sealed record PossibleGap(string StepId, string Reason, string Message);

/// <summary>
/// One version of a named list of steps. The last error says why its schedule or trigger started no saga.
/// </summary>
public sealed record Definition(
    string Name,
    int Version,
    string? Description,
    IReadOnlyList<JsonElement> Steps,
    JsonElement? Schedule,
    DateTimeOffset? NextRunAt,
    string? LastError,
    JsonElement? ParameterSchema = null,
    JsonElement? Output = null,
    JsonElement? Trigger = null,
    string? Etag = null);
