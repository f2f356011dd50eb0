import type * as Api from './api-types.ts';
import { KiwiFabricClient } from './client.ts';
import type { Step } from './catalog-types.ts';
import type { Inputs } from './values.ts';

// The activities of Kiwi Flow, which defines their names. Each takes named inputs and resolves with its `output`.

export interface Address {
  readonly baseUrl?: string;
  readonly apiKey?: string;
}

/**
 * Selects the server. In order of precedence: `connection`, then `baseUrl` and `apiKey`, then `KIWI_URL` and
 * `KIWI_API_KEY`.
 */
export interface Connection extends Address {
  readonly connection?: KiwiFabricClient;
}

/** An activity as a workflow stores it. Settings such as `operation` are under the key of the activity's type. */
export interface ConfigBlock {
  readonly inputs?: readonly { readonly name: string; readonly value: unknown }[];
  readonly [type: `kiwi_fabric_${string}`]: object;
}

const SOURCE_INPUTS = [
  'name',
  'type',
  'subType',
  'connectionStringTemplate',
  'description',
  'username',
  'password',
  'options',
] as const;
const SOURCE_OUTPUT = ['id', 'name', 'type', 'subType', 'connectionStringTemplate', 'isActive'] as const;
const CAPABILITY_OUTPUT = [
  'dataSourceName',
  'tableName',
  'columns',
  'predicateCapabilities',
  'supportsProjection',
  'supportsPaging',
] as const;
const CAPABILITY_INPUTS = [
  ...CAPABILITY_OUTPUT,
  'identityColumn',
  'kind',
  'description',
  'sourceName',
  'options',
] as const;
const STORAGE_INPUTS = ['storageId', 'areaId', 'relativePath'] as const;
const QUERY_OUTPUT = ['rows', 'rowCount', 'originalSql', 'totalMs', 'sourceSummaries'] as const;
const SAGA_OUTPUT = ['sagaId', 'success', 'durationMs', 'steps', 'gaps'] as const;

type PickListed<T, Names extends readonly (keyof T)[]> = Pick<T, Names[number]>;
type SourceInputs = Connection & { operation: 'registerDataSource' } & PickListed<Api.NewSource, typeof SOURCE_INPUTS>;
type SourceOutput = PickListed<Api.Source, typeof SOURCE_OUTPUT>;
type CapabilityInputs = Connection & { operation: 'registerCapability' } & PickListed<
    Api.NewCapability,
    typeof CAPABILITY_INPUTS
  >;
type CapabilityOutput = PickListed<Api.Capability, typeof CAPABILITY_OUTPUT>;
type UploadInputs = Connection & { operation: 'upload'; path?: string } & Api.NewFile;
type ListInputs = Connection & { operation: 'list' };
type DeleteInputs = Connection & { operation: 'delete'; fileId: string };
type SagaInputs = Connection & { steps: Step[]; sagaId?: string; parameters?: Inputs };
type SagaOutput = PickListed<Api.SagaResult, typeof SAGA_OUTPUT> & { errorMessage: string | null };

/** Creates a client, and rejects immediately if the server is unavailable or rejects the API key. */
export async function kiwi_fabric_connection(inputs: Address = {}): Promise<{ connection: KiwiFabricClient }> {
  const connection = resolveClient(validateInputs(inputs, []));
  await connection.me();
  return { connection };
}

export function kiwi_fabric_datasource(inputs: SourceInputs): Promise<SourceOutput>;
export function kiwi_fabric_datasource(inputs: CapabilityInputs): Promise<CapabilityOutput>;
export async function kiwi_fabric_datasource(rawInputs: SourceInputs | CapabilityInputs): Promise<object> {
  const inputs = validateInputs(
    rawInputs,
    [...SOURCE_INPUTS, ...CAPABILITY_INPUTS],
    ['registerDataSource', 'registerCapability'],
  );
  const client = resolveClient(inputs);
  return inputs.operation === 'registerDataSource'
    ? pickProperties(await client.createDataSource(pickProperties(inputs, SOURCE_INPUTS)), SOURCE_OUTPUT)
    : pickProperties(await client.createCapability(pickProperties(inputs, CAPABILITY_INPUTS)), CAPABILITY_OUTPUT);
}

export function kiwi_fabric_file(inputs: UploadInputs): Promise<Api.StoredFile>;
export function kiwi_fabric_file(inputs: ListInputs): Promise<{ files: Api.StoredFile[] }>;
export function kiwi_fabric_file(inputs: DeleteInputs): Promise<Api.Message>;
export async function kiwi_fabric_file(rawInputs: UploadInputs | ListInputs | DeleteInputs): Promise<object> {
  const names = [...STORAGE_INPUTS, 'path', 'contentBase64', 'fileName', 'format', 'fileId'];
  const inputs = validateInputs(rawInputs, names, ['upload', 'list', 'delete']);
  const client = resolveClient(inputs);
  if (inputs.operation === 'list') return { files: await client.listFiles() };
  if (inputs.operation === 'delete') return client.deleteFile(inputs.fileId);
  const { storageId, path, contentBase64, fileName, format } = inputs;
  if (storageId !== undefined)
    return client.createFile({ ...pickProperties(inputs, STORAGE_INPUTS), fileName, format });
  if ((path === undefined) === (contentBase64 === undefined))
    throw new TypeError('An upload requires exactly one of "path", "contentBase64" and "storageId".');
  return path === undefined
    ? client.createFile({ contentBase64, fileName, format })
    : client.uploadFile(path, { fileName, format });
}

export async function kiwi_fabric_query(
  rawInputs: Connection & { sql: string; parameters?: Inputs },
): Promise<PickListed<Api.QueryResult, typeof QUERY_OUTPUT>> {
  const inputs = validateInputs(rawInputs, ['sql', 'parameters']);
  return pickProperties(await resolveClient(inputs).query(inputs.sql, inputs.parameters), QUERY_OUTPUT);
}

export async function kiwi_fabric_saga(rawInputs: SagaInputs): Promise<SagaOutput> {
  const names = ['sagaId', 'steps', 'parameters'] as const;
  const inputs = validateInputs(rawInputs, names);
  const result = await resolveClient(inputs).runSaga(pickProperties(inputs, names));
  return { ...pickProperties(result, SAGA_OUTPUT), errorMessage: result.errorMessage ?? null };
}

const ACTIVITIES = {
  kiwi_fabric_connection,
  kiwi_fabric_datasource,
  kiwi_fabric_file,
  kiwi_fabric_query,
  kiwi_fabric_saga,
};
export type ActivityType = keyof typeof ACTIVITIES;

/** Runs a config block. `connection` is used unless the block has a `baseUrl` input. */
export async function runActivity(
  type: ActivityType,
  block: ConfigBlock,
  connection: Connection = {},
): Promise<object> {
  if (!Object.hasOwn(ACTIVITIES, type))
    throw new TypeError(`There is no activity "${type}". The types are ${Object.keys(ACTIVITIES).join(', ')}.`);
  const blockInputs = inputsOfBlock(type, block);
  const activity: (inputs: never) => Promise<object> = ACTIVITIES[type];
  return activity(('baseUrl' in blockInputs ? blockInputs : { ...connection, ...blockInputs }) as never);
}

/** Returns the non-blank inputs and settings of a config block, by name. */
export function inputsOfBlock(type: ActivityType, block: ConfigBlock): Record<string, unknown> {
  const { inputs = [], [type]: settings, ...rest } = block;
  const isInputList = Array.isArray(inputs) && inputs.every((input) => typeof input?.name === 'string');
  if (!isInputList || Object.keys(rest).length > 0)
    throw new TypeError(`A config block has "inputs", a list of {"name", "value"}, and may have "${type}".`);
  return omitBlankValues({ ...settings, ...Object.fromEntries(inputs.map(({ name, value }) => [name, value])) });
}

/**
 * Returns the non-blank inputs. Throws on an input that is not in `names`, since that is probably a typo, and on an
 * `operation` that is not in `operations`.
 */
function validateInputs<T extends object>(rawInputs: T, names: readonly string[], operations?: readonly string[]): T {
  const inputs = omitBlankValues(rawInputs);
  const allowedNames = ['connection', 'baseUrl', 'apiKey', ...names, ...(operations ? ['operation'] : [])];
  const unknownName = Object.keys(inputs).find((name) => !allowedNames.includes(name));
  if (unknownName)
    throw new TypeError(`There is no input "${unknownName}". The inputs are ${[...new Set(allowedNames)].join(', ')}.`);
  if (operations && !operations.includes(inputs.operation as string))
    throw new TypeError(`"operation" must be one of ${operations.join(', ')}.`);
  return inputs as T;
}

/** Drops null, undefined and empty values, which is how a form submits a field that is not set. */
function omitBlankValues(inputs: object): Record<string, unknown> {
  return Object.fromEntries(Object.entries(inputs).filter(([, value]) => (value ?? '') !== ''));
}

function resolveClient({ connection, baseUrl, apiKey }: Connection): KiwiFabricClient {
  if (connection instanceof KiwiFabricClient) return connection;
  if (connection) throw new TypeError('"connection" takes the output.connection of kiwi_fabric_connection.');
  // KIWI_API_KEY is only ever sent to KIWI_URL, never to a `baseUrl` input.
  const { KIWI_URL, KIWI_API_KEY } = (baseUrl === undefined && globalThis.process?.env) || {};
  const key = apiKey ?? KIWI_API_KEY;
  if (!key) throw new TypeError('An activity needs a "connection", or a "baseUrl" and an "apiKey".');
  return new KiwiFabricClient(baseUrl ?? (KIWI_URL || 'http://127.0.0.1:8080'), key);
}

function pickProperties<T, Name extends keyof T>(object: T, names: readonly Name[]): Pick<T, Name> {
  return Object.fromEntries(names.map((name) => [name, object[name]])) as Pick<T, Name>;
}
