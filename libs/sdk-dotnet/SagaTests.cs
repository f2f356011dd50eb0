using System.Text.Json;

namespace Kiwify.Kiwi.Fabric.Client;

/// <summary>Whether a saga's compensations restore its databases. Stubs and steps on services are not compared.</summary>
public sealed record SagaTestResult(
    bool Passed, IReadOnlyList<SagaTestRun> Runs, IReadOnlyList<string> UncomparedStepIds);

/// <summary>The failed step's id is null for the run that fails after the last step.</summary>
public sealed record SagaTestRun(
    string? FailedStepId,
    string SagaId,
    bool Passed,
    string? ErrorMessage,
    string Status,
    IReadOnlyList<Gap> Gaps,
    IReadOnlyList<RowDifference> Differences);

/// <summary>A row that was not restored. It did not exist where <c>Before</c> or <c>After</c> is null.</summary>
public sealed record RowDifference(
    string DataSource, string Table, JsonElement Key, JsonElement? Before, JsonElement? After);
