using System.Globalization;
using System.Text.Json.Nodes;
using static Kiwify.Kiwi.Fabric.Client.Call;

namespace Kiwify.Kiwi.Fabric.Client;

/// <summary><c>By</c> is the name of the key that made the change.</summary>
public sealed record AuditEntry(
    DateTimeOffset At,
    string By,
    string Action,
    string Target,
    IReadOnlyList<string> ChangedFields,
    JsonObject? Details);

public sealed record AuditPage(IReadOnlyList<AuditEntry> Entries, string? NextCursor);

public sealed record AuditFilter(
    string? Action = null,
    string? By = null,
    string? Target = null,
    DateTimeOffset? From = null,
    DateTimeOffset? To = null,
    int? Limit = null,
    string? Cursor = null);

/// <summary>Reads who changed what. Needs the scope <c>admin</c>.</summary>
public sealed class Audit
{
    private readonly Transport transport;

    internal Audit(Transport transport) => this.transport = transport;

    /// <summary>Lists audit entries, newest first.</summary>
    public Task<AuditPage> ListAsync(AuditFilter? filter = null, CancellationToken cancellationToken = default)
    {
        var (action, by, target, from, to, limit, cursor) = filter ?? new();
        var query = BuildQueryString(
            ("action", action), ("by", by), ("target", target),
            ("from", from?.ToString("O")), ("to", to?.ToString("O")),
            ("limit", limit?.ToString(CultureInfo.InvariantCulture)), ("cursor", cursor));
        return transport.SendAsync<AuditPage>(Get(BuildPath("audit") + query), cancellationToken);
    }
}
