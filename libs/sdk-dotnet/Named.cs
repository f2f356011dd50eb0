using System.Text.Json;
using static Kiwify.Kiwi.Fabric.Client.Call;

namespace Kiwify.Kiwi.Fabric.Client;

/// <summary>A collection of server resources of one type, addressed by name.</summary>
public abstract class Named<T>
{
    private readonly string listKey;

    private protected Named(Transport transport, string route, string listKey) =>
        (Transport, Route, this.listKey) = (transport, route, listKey);

    private protected Transport Transport { get; }
    private protected string Route { get; }

    public Task<IReadOnlyList<T>> ListAsync(CancellationToken cancellationToken = default) =>
        Transport.ListAsync<T>(Get(BuildPath(Route)), listKey, cancellationToken);

    public Task<T> GetAsync(string name, CancellationToken cancellationToken = default) =>
        Transport.SendAsync<T>(Get(BuildPath(Route, name)), cancellationToken);

    public Task DeleteAsync(string name, CancellationToken cancellationToken = default) =>
        Transport.SendAsync<JsonElement>(new(HttpMethod.Delete, BuildPath(Route, name)), cancellationToken);
}
