// Runs the scenarios' calls through the C# SDK: reads one JSON request per line and writes one JSON response.

using System.Data.SqlTypes;
using System.Numerics;
using System.Text;
using System.Text.Json;
using Kiwify.Kiwi.Fabric.Client;

var clients = new Dictionary<(string, string, int, int, string?), KiwiFabricClient>();
while (Console.ReadLine() is { } line)
{
    var request = JsonSerializer.Deserialize<CallRequest>(line, JsonSerializerOptions.Web)!;
    Console.WriteLine(JsonSerializer.Serialize(await HandleRequest(request), JsonSerializerOptions.Web));
}

async Task<object> HandleRequest(CallRequest request)
{
    KiwiFabricClient? client = null;
    try
    {
        var settings = (request.Url, request.Key, request.Retries, request.TimeoutSeconds, request.Team);
        var options = new KiwiFabricOptions { Retries = request.Retries, Team = request.Team, Timeout = TimeSpan.FromSeconds(request.TimeoutSeconds) };
        client = clients[settings] = clients.GetValueOrDefault(settings) ?? new(request.Url, request.Key, options);
        return new { value = await DispatchCall(client, request) };
    }
    catch (Exception error)
    {
        var apiError = error as ApiException;
        var kind = error.GetType().Name.Replace("Exception", "");
        var sagaId = (error as KiwiFabricException)?.SagaId;
        return new { error = new { kind, sagaId, apiError?.Status, apiError?.Code, apiError?.Detail, apiError?.Hint, apiError?.Errors, debugOutput = $"{error} {client}" } };
    }
}

static async Task<object?> DispatchCall(KiwiFabricClient client, CallRequest request) => request.Call switch
{
    "query" => await client.QueryAsync(request.GetText(0), request.Args.Length == 1 ? null : request.Args[1].Deserialize<Dictionary<string, object?>>()),
    "roundTrip" => await RoundTrip(client, request.GetText(0)),
    "queryDecimals" => (await client.QueryAsync(request.GetText(0))).RowsAs<Dictionary<string, decimal>>(),
    "sagas.run" => await client.Sagas.RunAsync(request.Args[0]),
    "sagas.submit" => await client.Sagas.SubmitAsync(request.Args[0]),
    "sagas.plan" => await client.Sagas.PlanAsync(request.Args[0]),
    "sagas.test" => await client.Sagas.TestAsync(request.Args[0]),
    "sagas.get" => await client.Sagas.GetAsync(request.GetText(0)),
    "sagas.wait" => await client.Sagas.WaitAsync(request.GetText(0)),
    "sagas.erase" => await client.Sagas.EraseAsync(request.GetText(0)),
    "sagas.cancel" => await client.Sagas.CancelAsync(request.GetText(0)),
    "sagas.list" => await client.Sagas.ListAsync(request.Args[0].Deserialize<SagaFilter>(JsonSerializerOptions.Web)! with
    {
        Labels = request.Args[0].TryGetProperty("label", out var labels) ? labels.Deserialize<string[]>()! : [],
    }),
    "sagas.rerun" => await client.Sagas.RerunAsync(
        request.GetText(0), request.GetMember<JsonElement>(1, "parameters"), request.GetMember<string>(1, "sagaId")),
    "bulkOperations.create" => await client.BulkOperations.CreateAsync(
        request.GetMember<string>(0, "action"), request.GetMember<JsonElement>(0, "filter"), request.GetMember<string>(0, "note"), request.GetMember<bool>(0, "dryRun")),
    "bulkOperations.get" => await client.BulkOperations.GetAsync(request.GetText(0)),
    "bulkOperations.wait" => await client.BulkOperations.WaitAsync(request.GetText(0)),
    "bulkOperations.stop" => await client.BulkOperations.StopAsync(request.GetText(0)),
    "resources.apply" => await client.Resources.ApplyAsync(
        request.GetMember<object[]>(0, "resources"), request.GetMember<bool>(0, "dryRun"), request.GetMember<bool>(0, "prune"), request.GetMember<string>(0, "set")),
    "resources.export" => await client.Resources.ExportAsync(),
    "definitions.putIfMatch" => await client.Definitions.PutAsync(
        request.GetText(0), request.Args[1], request.GetMember<string>(2, "ifMatch"), request.GetMember<int>(2, "fromVersion")),
    "virtualTables.updateIfMatch" => await client.VirtualTables.UpdateAsync(request.GetText(0), request.Args[1], request.GetMember<string>(2, "ifMatch")),
    "dataSources.updateIfMatch" => await client.DataSources.UpdateAsync(request.GetText(0), request.Args[1], request.GetMember<string>(2, "ifMatch")),
    "capabilities.updateIfMatch" => await client.Capabilities.UpdateAsync(request.GetText(0), request.Args[1], request.GetMember<string>(2, "ifMatch")),
    "keys.updateIfMatch" => await client.Keys.UpdateAsync(request.GetText(0), request.Args[1], request.GetMember<string>(2, "ifMatch")),
    "dataSources.deleteCascade" => await AwaitAsNull(client.DataSources.DeleteAsync(request.GetText(0), request.GetMember<bool>(1, "cascade"))),
    "sagas.force" => await client.Sagas.ForceAsync(request.GetText(0), request.GetText(1), request.GetMember<JsonElement>(2, "expectedDetails")),
    "me" => await client.MeAsync(),
    "keys.create" => await client.Keys.CreateAsync(request.Args[0]),
    "keys.list" => await client.Keys.ListAsync(),
    "keys.update" => await client.Keys.UpdateAsync(request.GetText(0), request.Args[1]),
    "keys.revoke" => await AwaitAsNull(client.Keys.RevokeAsync(request.GetText(0))),
    "audit.list" => await client.Audit.ListAsync(
        new(Target: request.GetMember<string>(0, "target"), Limit: request.GetMember<int>(0, "limit"))),
    "sagas.locks" => await client.Sagas.LocksAsync(request.GetMember<int>(0, "limit")),
    "sagas.gaps" => await client.Sagas.GapsAsync(request.GetMember<int>(0, "limit")),
    "sagas.repair" => await client.Sagas.RepairAsync(
        request.GetText(0), request.GetText(1), request.GetMember<string>(2, "action"), request.GetMember<string>(2, "note")),
    "sagas.signal" => await client.Sagas.SignalAsync(request.GetText(0), request.GetText(1), request.Args[2]),
    "definitions.put" => await client.Definitions.PutAsync(request.GetText(0), request.Args[1]),
    "definitions.getVersion" => await client.Definitions.GetAsync(request.GetText(0), request.Args[1].GetInt32()),
    "dataSources.test" => await client.DataSources.TestAsync(request.GetText(0)),
    "dataSources.discover" => await client.DataSources.DiscoverAsync(
        request.GetText(0), request.GetMember<bool>(1, "register"), request.GetMember<string>(1, "prefix"), request.GetMember<string[]>(1, "tables")),
    "capabilities.execute" => await client.Capabilities.ExecuteAsync(request.GetText(0), request.Args[1]),
    "files.upload" => await client.Files.UploadAsync(request.GetText(0)),
    "files.uploadStream" => await client.Files.UploadAsync(new MemoryStream(request.GetBytes(0)), request.GetText(1), request.GetText(2)),
    "files.uploadFailingStream" => await client.Files.UploadAsync(new FailingStream(request.GetBytes(0)), request.GetText(1)),
    _ => await (request.Call.Split('.')[0] switch
    {
        "dataSources" => DispatchCollectionCall(client.DataSources, request),
        "capabilities" => DispatchCollectionCall(client.Capabilities, request),
        "virtualTables" => DispatchCollectionCall(client.VirtualTables, request),
        "definitions" => DispatchCollectionCall(client.Definitions, request),
        "files" => DispatchCollectionCall(client.Files, request),
        _ => throw new NotSupportedException(request.Call),
    }),
};

static async Task<object?> DispatchCollectionCall<T>(Named<T> collection, CallRequest request) => request.Call.Split('.')[1] switch
{
    "list" => await collection.ListAsync(),
    "get" => await collection.GetAsync(request.GetText(0)),
    "delete" => await AwaitAsNull(collection.DeleteAsync(request.GetText(0))),
    "create" => await ((Registry<T>)collection).CreateAsync(request.Args[0]),
    "update" => await ((Registry<T>)collection).UpdateAsync(request.GetText(0), request.Args[1]),
    _ => throw new NotSupportedException(request.Call),
};

// Stores values of native types, and returns the names of the columns whose values changed.
static async Task<string[]> RoundTrip(KiwiFabricClient client, string table)
{
    var row = new TypedRow(
        long.MaxValue, 1, SqlDecimal.Parse("1234567890123456789012345678.0123456789"), 1e-10m, 0.1,
        DateTimeOffset.Parse("2030-01-31T11:00:00.123456+02:00"), new(2030, 1, 31), new(9, 0),
        Guid.Parse("0a1b2c3d-0000-4000-8000-00000000000f"), [0, 255], null);
    await client.Sagas.RunAsync(new { steps = new[] { new { id = "store", operation = "insert", table, payload = row } } });
    var storedRow = (await client.QueryAsync($"SELECT * FROM {table} WHERE at = @At AND amount = @Amount", row)).RowsAs<TypedRow>().Single();
    var comparer = System.Collections.StructuralComparisons.StructuralEqualityComparer;
    return [.. from property in typeof(TypedRow).GetProperties()
               where !comparer.Equals(property.GetValue(row), property.GetValue(storedRow))
               select property.Name];
}

static async Task<object?> AwaitAsNull(Task call)
{
    await call;
    return null;
}

record CallRequest(string Url, string Key, int Retries, int TimeoutSeconds, string Call, JsonElement[] Args, string? Team = null)
{
    public string GetText(int index) => Args[index].GetString()!;
    public byte[] GetBytes(int index) => Encoding.UTF8.GetBytes(GetText(index));
    public T GetMember<T>(int index, string name) => Args[index].GetProperty(name).Deserialize<T>()!;
}

record TypedRow(
    long Id, BigInteger Small, SqlDecimal Amount, decimal Tiny, double Ratio,
    DateTimeOffset At, DateOnly Day, TimeOnly Clock, Guid Guid, byte[] Bytes, string? Note);

class FailingStream(byte[] prefix) : MemoryStream(prefix)
{
    public override bool CanSeek => false;

    public override async Task CopyToAsync(Stream destination, int bufferSize, CancellationToken cancellation)
    {
        await base.CopyToAsync(destination, bufferSize, cancellation);
        throw new IOException("Simulated read failure.");
    }
}
