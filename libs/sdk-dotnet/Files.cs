namespace Kiwify.Kiwi.Fabric.Client;

/// <summary>An upload. Its relative path is the <c>connectionStringTemplate</c> of a source that reads it.</summary>
public sealed record UploadedFile(
    string FileId, string OriginalName, string RelativePath, long SizeBytes, string Format, DateTimeOffset UploadedAt);

/// <summary>An upload is streamed, and has no timeout. By default, its format is inferred from its name.</summary>
public sealed class Files : Named<UploadedFile>
{
    internal Files(Transport transport) : base(transport, "files", "files") { }

    public async Task<UploadedFile> UploadAsync(
        string path, string? format = null, CancellationToken cancellationToken = default)
    {
        using var file = File.OpenRead(path);
        return await UploadAsync(file, Path.GetFileName(path), format, cancellationToken).ConfigureAwait(false);
    }

    /// <summary>Reads the stream to its end, and leaves it open.</summary>
    public Task<UploadedFile> UploadAsync(
        Stream content, string name, string? format = null, CancellationToken cancellationToken = default)
    {
        // The file name is sent as a form field, which needs no escaping. Disposing the form would close the stream.
        var form = new MultipartFormDataContent
        {
            { new StringContent(name), "fileName" },
            { new StringContent(format ?? ""), "format" },
            { new StreamContent(content), "file", "file" },
        };
        return Transport.UploadAsync<UploadedFile>(Call.BuildPath(Route), form, cancellationToken);
    }
}
