import type * as Api from './api-types.ts';
import type { WithSteps } from './catalog-types.ts';
import { assertConditionsDefined } from './sagas.ts';
import type { Answer, Call, CallOptions, QueryOf, Route } from './transport.ts';

export interface UpdateOptions {
  /** The `etag` that was read. If it is no longer current, the call rejects with `PRECONDITION_FAILED`. */
  readonly ifMatch?: string;
}

/** The methods of `KiwiFabricClient` that read and change the server's configuration. */
export abstract class ConfigurationClient {
  abstract request<R extends Route>(route: R, call?: Call<R>): Promise<Answer<R>>;

  // Saga definitions. Run a definition with `runSaga({ definition, parameters })`.

  async saveDefinition<Id extends string = string, ChildId extends string = string>(
    name: string,
    body: WithSteps<Api.DefinitionBody, Id, ChildId>,
    { ifMatch, ...query }: UpdateOptions & QueryOf<'PUT /api/saga-definitions/{name}'> = {},
  ): Promise<Api.Definition> {
    assertConditionsDefined(body);
    return this.request('PUT /api/saga-definitions/{name}', {
      path: [name],
      query,
      body,
      headers: toIfMatchHeader(ifMatch),
    });
  }
  async listDefinitions(): Promise<Api.Definition[]> {
    return (await this.request('GET /api/saga-definitions')).definitions;
  }
  getDefinition(name: string, version?: number): Promise<WithSteps<Api.Definition>> {
    return this.request('GET /api/saga-definitions/{name}', { path: [name], query: { version } });
  }
  /** Saves the latest version again with `schedule.paused` set to `isPaused`. Rejects if it has no schedule. */
  async setSchedulePaused(name: string, isPaused: boolean): Promise<Api.Definition> {
    const definition = await this.getDefinition(name);
    if (!definition.schedule) throw new Error(`The definition "${name}" has no schedule.`);
    const schedule = { ...definition.schedule, paused: isPaused || undefined };
    return this.saveDefinition(name, { ...definition, schedule }, { ifMatch: definition.etag });
  }
  /** Saves a version whose trigger is paused or resumed. Fails if another version is saved meanwhile. */
  async setTriggerPaused(name: string, isPaused: boolean): Promise<Api.Definition> {
    const definition = await this.getDefinition(name);
    if (!definition.trigger) throw new Error(`The definition "${name}" has no trigger.`);
    const trigger = { ...definition.trigger, paused: isPaused || undefined };
    return this.saveDefinition(name, { ...definition, trigger }, { ifMatch: definition.etag });
  }
  deleteDefinition(name: string): Promise<Api.Message> {
    return this.request('DELETE /api/saga-definitions/{name}', { path: [name] });
  }

  // The catalog

  createDataSource(body: Api.NewSource): Promise<Api.Source> {
    return this.request('POST /api/datasources', { body });
  }
  async listDataSources(): Promise<Api.Source[]> {
    return (await this.request('GET /api/datasources')).dataSources;
  }
  getDataSource(name: string): Promise<Api.Source> {
    return this.request('GET /api/datasources/{name}', { path: [name] });
  }
  updateDataSource(name: string, body: Api.SourceChange, { ifMatch }: UpdateOptions = {}): Promise<Api.Source> {
    return this.request('PUT /api/datasources/{name}', { path: [name], body, headers: toIfMatchHeader(ifMatch) });
  }
  /** With `cascade`, the source's capabilities are deleted in the same transaction. */
  deleteDataSource(name: string, { cascade = false } = {}): Promise<Api.Message> {
    return this.request('DELETE /api/datasources/{name}', {
      path: [name],
      query: { cascade: cascade ? 'true' : undefined },
    });
  }
  testDataSource(name: string): Promise<Api.SourceTest> {
    return this.request('POST /api/datasources/{name}/test', { path: [name], repeat: 'safe' });
  }
  async discover(name: string, body: Api.DiscoveryRequest = {}): Promise<Api.Capability[]> {
    return (await this.request('POST /api/datasources/{name}/discover', { path: [name], body })).tables;
  }

  createCapability(body: Api.NewCapability): Promise<Api.Capability> {
    return this.request('POST /api/capabilities', { body });
  }
  async listCapabilities(): Promise<Api.Capability[]> {
    return (await this.request('GET /api/capabilities')).capabilities;
  }
  getCapability(tableName: string): Promise<Api.Capability> {
    return this.request('GET /api/capabilities/{tableName}', { path: [tableName] });
  }
  updateCapability(
    tableName: string,
    body: Api.CapabilityChange,
    { ifMatch }: UpdateOptions = {},
  ): Promise<Api.Capability> {
    return this.request('PUT /api/capabilities/{tableName}', {
      path: [tableName],
      body,
      headers: toIfMatchHeader(ifMatch),
    });
  }
  deleteCapability(tableName: string): Promise<Api.Message> {
    return this.request('DELETE /api/capabilities/{tableName}', { path: [tableName] });
  }

  createVirtualTable(body: Api.NewVirtualTable): Promise<Api.VirtualTable> {
    return this.request('POST /api/virtual-tables', { body });
  }
  async listVirtualTables(): Promise<Api.VirtualTable[]> {
    return (await this.request('GET /api/virtual-tables')).virtualTables;
  }
  getVirtualTable(name: string): Promise<Api.VirtualTable> {
    return this.request('GET /api/virtual-tables/{name}', { path: [name] });
  }
  updateVirtualTable(
    name: string,
    body: Api.VirtualTableChange,
    { ifMatch }: UpdateOptions = {},
  ): Promise<Api.VirtualTable> {
    return this.request('PUT /api/virtual-tables/{name}', { path: [name], body, headers: toIfMatchHeader(ifMatch) });
  }
  deleteVirtualTable(name: string): Promise<Api.Message> {
    return this.request('DELETE /api/virtual-tables/{name}', { path: [name] });
  }

  // Storages

  createStorage(body: Api.NewStorage): Promise<Api.Storage> {
    return this.request('POST /api/storages', { body });
  }
  async listStorages(): Promise<Api.Storage[]> {
    return (await this.request('GET /api/storages')).storages;
  }
  getStorage(id: string): Promise<Api.Storage> {
    return this.request('GET /api/storages/{id}', { path: [id] });
  }
  updateStorage(id: string, body: Api.StorageChange, { ifMatch }: UpdateOptions = {}): Promise<Api.Storage> {
    return this.request('PUT /api/storages/{id}', { path: [id], body, headers: toIfMatchHeader(ifMatch) });
  }
  deleteStorage(id: string): Promise<Api.Message> {
    return this.request('DELETE /api/storages/{id}', { path: [id] });
  }

  // Keys

  /** Returns the name, scopes and grants of this client's API key. */
  me(): Promise<Api.Caller> {
    return this.request('GET /api/me');
  }
  createKey(body: Api.NewKey): Promise<Api.CreatedKey> {
    return this.request('POST /api/keys', { body });
  }
  async listKeys(): Promise<Api.Key[]> {
    return (await this.request('GET /api/keys')).keys;
  }
  /** An omitted field keeps its value, and null restores its default. */
  updateKey(id: string, body: Api.KeyChange, { ifMatch }: UpdateOptions = {}): Promise<Api.Key> {
    return this.request('PUT /api/keys/{id}', { path: [id], body, headers: toIfMatchHeader(ifMatch) });
  }
  revokeKey(id: string): Promise<Api.Message> {
    return this.request('DELETE /api/keys/{id}', { path: [id] });
  }

  // Sagas as code

  /** Creates and updates sources, capabilities, virtual tables and definitions: all of them, or none. */
  applyResources(body: Api.ApplyRequest, options?: CallOptions): Promise<Api.ApplyResult> {
    return this.request('POST /api/apply', { body, ...options });
  }
  /** Returns the documents that `applyResources` takes, with their secrets masked. */
  async exportResources(): Promise<Api.ResourceList['resources']> {
    return (await this.request('GET /api/export')).resources;
  }

  // Audit

  listAuditEntries(query?: QueryOf<'GET /api/audit'>): Promise<Api.AuditPage> {
    return this.request('GET /api/audit', { query });
  }
}

function toIfMatchHeader(ifMatch: string | undefined): Record<string, string> | undefined {
  return ifMatch === undefined ? undefined : { 'if-match': ifMatch };
}
