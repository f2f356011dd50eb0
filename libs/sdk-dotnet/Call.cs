namespace Kiwify.Kiwi.Fabric.Client;

/// <summary>An API request. An idempotent request is retried after a transient error.</summary>
internal sealed record Call(HttpMethod Method, string Path, object? Body = null, bool IsIdempotent = false)
{
    public string? Prefer { get; init; }

    public string? IfMatch { get; init; }

    /// <summary>Whether to retry long enough to survive a server restart, unless retries are disabled.</summary>
    public bool HasExtendedRetries { get; init; }

    public static Call Get(string path) => new(HttpMethod.Get, path, IsIdempotent: true);

    /// <summary>Builds an API path, escaping each name so that it is a single segment.</summary>
    public static string BuildPath(params string[] names) => "/api/" + string.Join('/', names.Select(name => name switch
    {
        null or "" => throw new ArgumentException("A name or an id cannot be empty."),
        "." or ".." => name.Replace(".", "%2E"),
        _ => Uri.EscapeDataString(name),
    }));

    public static string BuildQueryString(params (string Name, string? Value)[] values) => "?" + string.Join('&',
        from parameter in values
        where parameter.Value is not null
        select $"{parameter.Name}={Uri.EscapeDataString(parameter.Value!)}");
}
