using System.Net.Http.Headers;
using System.Text.Json;
using System.Text.RegularExpressions;

namespace Kiwify.Kiwi.Fabric.Client;

/// <summary>The HTTP layer: authentication, connection pooling and retries.</summary>
internal sealed class Transport : IDisposable
{
    private const double InitialBackoffSeconds = 0.25;
    private const double MaxBackoffSeconds = 4;
    private const double MaxRetryAfterSeconds = 30;
    /// <summary>With the backoff, this many retries take about a minute.</summary>
    private const int ExtendedRetryCount = 20;
    private static readonly UriCreationOptions NoCanonicalization =
        new() { DangerousDisablePathAndQueryCanonicalization = true };

    private readonly HttpClient http;

    public Transport(string url, string apiKey, KiwiFabricOptions options)
    {
        // The messages omit the values, in case a secret was passed as the wrong argument.
        if (!Regex.IsMatch(url ?? "", @"^https?://[^\s/?#@]+(/[^\s?#]*)?\z"))
            throw new ArgumentException(
                "The URL must be like http://localhost:8080, with no user, query or fragment.", nameof(url));
        if (!Regex.IsMatch(apiKey?.Trim() ?? "", @"^[ -~]+\z"))
            throw new ArgumentException("The API key must be one line of ASCII text.", nameof(apiKey));
        Url = url!.TrimEnd('/');
        Options = options;
        var handler = new SocketsHttpHandler
        {
            AllowAutoRedirect = false,
            ConnectTimeout = TimeSpan.FromSeconds(10),
            // Recycle connections, so that a long-lived client picks up DNS changes.
            PooledConnectionLifetime = TimeSpan.FromMinutes(5),
        };
        http = new HttpClient(handler) { Timeout = Timeout.InfiniteTimeSpan };
        http.DefaultRequestHeaders.Authorization = new AuthenticationHeaderValue("Bearer", apiKey!.Trim());
    }

    public string Url { get; }
    public KiwiFabricOptions Options { get; }

    public void Dispose() => http.Dispose();

    public async Task<T> SendAsync<T>(Call call, CancellationToken cancellation)
    {
        var body = call.Body is null ? null : JsonSerializer.SerializeToUtf8Bytes(call.Body, Json.Options);
        var retries = call.HasExtendedRetries && Options.Retries > 0
            ? Math.Max(Options.Retries, ExtendedRetryCount)
            : Options.Retries;
        for (var attempt = 0; ; attempt++)
        {
            var canRetry = call.IsIdempotent && attempt < retries;
            var delaySeconds = Math.Min(InitialBackoffSeconds * Math.Pow(2, attempt), MaxBackoffSeconds);
            delaySeconds *= (1 + Random.Shared.NextDouble()) / 2;
            var content = body is null
                ? null
                : new ByteArrayContent(body) { Headers = { ContentType = new("application/json") } };
            try
            {
                using var response = await SendRequestAsync(call, content, Options.Timeout, cancellation)
                    .ConfigureAwait(false);
                if (!canRetry || !IsTransientError(response))
                    return await ReadResponseAsync<T>(response, cancellation).ConfigureAwait(false);
                delaySeconds += Math.Min(response.Headers.RetryAfter?.Delta?.TotalSeconds ?? 0, MaxRetryAfterSeconds);
            }
            catch (TransportException error) when (canRetry && error.InnerException is not TimeoutException)
            {
                // Retry after the backoff.
            }
            await Task.Delay(TimeSpan.FromSeconds(delaySeconds), cancellation).ConfigureAwait(false);
        }
    }

    /// <summary>Sends the call, and returns the array under <paramref name="listKey"/> in the response.</summary>
    public async Task<IReadOnlyList<T>> ListAsync<T>(Call call, string listKey, CancellationToken cancellation) =>
        (await SendAsync<JsonElement>(call, cancellation).ConfigureAwait(false))
            .GetProperty(listKey).Deserialize<T[]>(Json.Options)!;

    public async Task<T> UploadAsync<T>(string path, HttpContent form, CancellationToken cancellation)
    {
        using var response = await SendRequestAsync(
            new(HttpMethod.Post, path), form, Timeout.InfiniteTimeSpan, cancellation)
            .ConfigureAwait(false);
        return await ReadResponseAsync<T>(response, cancellation).ConfigureAwait(false);
    }

    private async Task<HttpResponseMessage> SendRequestAsync(
        Call call, HttpContent? content, TimeSpan timeout, CancellationToken cancellation)
    {
        var path = Options.Team is null
            ? call.Path
            : $"{call.Path}{(call.Path.Contains('?') ? '&' : '?')}team={Uri.EscapeDataString(Options.Team)}";
        var request =
            new HttpRequestMessage(call.Method, new Uri(Url + path, NoCanonicalization)) { Content = content };
        if (call.Prefer is not null) request.Headers.Add("Prefer", call.Prefer);
        if (call.IfMatch is not null) request.Headers.Add("If-Match", call.IfMatch);
        using var deadline = CancellationTokenSource.CreateLinkedTokenSource(cancellation);
        deadline.CancelAfter(timeout);
        try
        {
            return await http.SendAsync(request, deadline.Token).ConfigureAwait(false);
        }
        catch (Exception error) when (error is HttpRequestException or OperationCanceledException)
        {
            cancellation.ThrowIfCancellationRequested();
            var cause = deadline.IsCancellationRequested
                ? new TimeoutException($"The request timed out after {timeout}.")
                : error;
            throw new TransportException(
                $"No complete response arrived from {Url}: {cause.GetBaseException().Message}", cause);
        }
    }

    private async Task<T> ReadResponseAsync<T>(HttpResponseMessage response, CancellationToken cancellation)
    {
        var body = await response.Content.ReadAsByteArrayAsync(cancellation).ConfigureAwait(false);
        var status = (int)response.StatusCode;
        try
        {
            return response.IsSuccessStatusCode
                ? JsonSerializer.Deserialize<T>(body, Json.Options)!
                : throw ApiException.FromProblem(IsProblem(response)
                    ? JsonSerializer.Deserialize<Problem>(body, Json.Options)!
                    : new Problem(status, null, $"The server responded with status {status}.", null, null));
        }
        catch (JsonException error)
        {
            throw new TransportException($"The response from {Url} is truncated or is not from Kiwi Fabric.", error);
        }
    }

    /// <summary>
    /// A gateway's 502 or 504 is transient. The server's own reports a source or query failure, which recurs.
    /// </summary>
    private static bool IsTransientError(HttpResponseMessage response) =>
        (int)response.StatusCode is 429 or 503 || ((int)response.StatusCode is 502 or 504 && !IsProblem(response));

    private static bool IsProblem(HttpResponseMessage response) =>
        response.Content.Headers.ContentType?.MediaType == "application/problem+json";
}
