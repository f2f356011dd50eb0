import type { Schemas } from '@qdrant/js-client-rest';
import type { HttpService } from '#connector';
import { isJsonNumber, isJsonObject, type Json, type JsonObject, parseJson, stringifyJson } from '#json';
import { formatRequestLabel, sendStoreRequest, type StoreRequest } from '../http-store.ts';
import { maskLongSecrets } from '../../rest/service.ts';
import type { ReadLimits } from '../../base/deadline.ts';
import { markInDoubt, SourceError } from '../../base/errors.ts';

// The requests use the types of Qdrant's client library. The client itself is not used: it writes the float 1.0 back as
// the integer 1, and its requests would bypass the outbound policy.

export interface Point {
  readonly id: Json;
  readonly payload?: JsonObject | null;
  readonly vector?: Json;
  readonly score?: Json;
}

interface Routes {
  'GET ': [undefined, Schemas['CollectionInfo']];
  'GET /exists': [undefined, Schemas['CollectionExistence']];
  'POST /points': [Schemas['PointRequest'], Point[]];
  'POST /points/scroll': [
    Schemas['ScrollRequest'],
    { points: Point[]; next_page_offset?: Schemas['ExtendedPointId'] | null },
  ];
  'POST /points/query': [Schemas['QueryRequest'], { points: Point[] }];
  'POST /points/batch?wait=true': [Schemas['UpdateOperations'], Schemas['UpdateResult'][]];
}

type ResultValidator = (value: Json | undefined) => boolean;

const isListOf = (value: Json | undefined, isItem: ResultValidator): boolean =>
  Array.isArray(value) && value.every(isItem);
const getProperty = (value: Json | undefined, name: string): Json | undefined =>
  isJsonObject(value) ? value[name] : undefined;

const isPoint: ResultValidator = (point) => {
  const id = getProperty(point, 'id');
  return (typeof id === 'string' || isJsonNumber(id)) && isJsonObject(getProperty(point, 'payload') ?? {});
};
const hasPoints: ResultValidator = (result) => isListOf(getProperty(result, 'points'), isPoint);
const hasCollections: ResultValidator = (result) =>
  isListOf(getProperty(result, 'collections'), (collection) => typeof getProperty(collection, 'name') === 'string');

/** Checks that a route's result has the members that the driver reads, because other servers also return a `result`. */
const RESULT_VALIDATORS: Record<keyof Routes, ResultValidator> = {
  'GET ': (result) => {
    const params = getProperty(getProperty(result, 'config'), 'params');
    const vectors = getProperty(params, 'vectors') ?? {};
    return (
      isJsonObject(params) &&
      (typeof getProperty(vectors, 'size') === 'number' || Object.values(vectors).every(isJsonObject))
    );
  },
  'GET /exists': (result) => typeof getProperty(result, 'exists') === 'boolean',
  'POST /points': (result) => isListOf(result, isPoint),
  'POST /points/scroll': hasPoints,
  'POST /points/query': hasPoints,
  'POST /points/batch?wait=true': (result) => isListOf(result, isJsonObject) && (result as Json[]).length > 0,
};

export class QdrantApi {
  constructor(private readonly service: HttpService) {}

  async listCollections(limits: ReadLimits): Promise<string[]> {
    const result = await this.send<Schemas['CollectionsResponse']>(
      { method: 'GET', path: '', ...limits },
      parseJson,
      hasCollections,
    );
    return result.collections.map(({ name }) => name).sort();
  }

  callRoute<R extends keyof Routes>(
    route: R,
    collection: string,
    body: Routes[R][0],
    { deadline, signal }: ReadLimits,
    parse: (text: string) => Json = parseJson,
  ): Promise<Routes[R][1]> {
    const [method, rest] = route.split(' ') as [string, string];
    const path = `/${encodeURIComponent(collection)}${rest}`;
    return this.send(
      { method, path, body: body && stringifyJson(body), deadline, signal, isWrite: rest.includes('batch') },
      parse,
      RESULT_VALIDATORS[route],
    );
  }

  private async send<T>(
    { path, ...rest }: StoreRequest,
    parse: (text: string) => Json,
    isResult: ResultValidator,
  ): Promise<T> {
    const request = { ...rest, path: `${this.service.basePath}/collections${path}` };
    const { status, body } = await sendStoreRequest(this.service, request);
    let responseBody: Json = null;
    try {
      responseBody = parse(body?.toString() ?? '');
    } catch {
      // Reported below.
    }
    const { result, status: responseStatus } = isJsonObject(responseBody) ? responseBody : {};
    if (status < 300 && isResult(result)) return result as T;
    const reason =
      isJsonObject(responseStatus) && typeof responseStatus.error === 'string'
        ? `: ${maskLongSecrets(responseStatus.error, this.service)}`
        : '.';
    const problem =
      status < 300
        ? 'returned a response that is not from Qdrant, is incomplete or is too large.'
        : `returned status ${status}${reason}`;
    const error = new SourceError(
      status < 300 ? 'unavailable' : status === 400 ? 'constraint' : 'rejected',
      `${formatRequestLabel(request)} ${problem}`,
    );
    throw status < 300 && request.isWrite ? markInDoubt(error) : error;
  }
}
