import { ExactNumber, stringifyJson } from '#json';
import { parseVerbatim } from '../../libs/drivers/documents/json-cells.ts';
import { type Reply, type Request, startJsonService } from './rest-store.ts';

interface Point {
  id: unknown;
  vector: Record<string, number[]>;
  payload: Record<string, unknown>;
}

const buildSuccessReply = (result: unknown): Reply => [200, { result, status: 'ok' }];
const computeDotProduct = (left: number[], right: number[]) =>
  left.reduce((sum, value, index) => sum + value * right[index]!, 0);
const normalizeVector = (vector: number[], length = Math.hypot(...vector)) =>
  Math.abs(length - 1) < 1e-6 ? vector : vector.map((value) => Math.fround(value / length));
/**
 * Qdrant's JSON parser (serde_json) parses the first number with an error of one ULP. The second entry simulates the
 * same error on a second write.
 */
const ROUNDED_DOUBLES = new Map([
  ['0.09144338512092887', '0.09144338512092888'],
  ['0.09144338512092888', '0.0914433851209289'],
]);
const roundPayload = (payload: object = {}) =>
  Object.fromEntries(
    Object.entries(payload).map(([key, value]) => {
      const roundedValue = value instanceof ExactNumber && ROUNDED_DOUBLES.get(value.text);
      return [key, roundedValue ? new ExactNumber(roundedValue) : value];
    }),
  );
const getSortKey = ({ id }: Pick<Point, 'id'>) => stringifyJson(id).padStart(40, '0');

/**
 * Starts a fake of the Qdrant routes that the driver uses, written from Qdrant's API reference. It exercises the driver
 * without a real server, and proves nothing about Qdrant itself. A scroll of the collection `slow` never responds.
 */
export function startFakeQdrant() {
  const collections = new Map<string, { vectors: any; settings: any; points: Map<string, Point> }>();

  function handleRequest({ method, url, body }: Request): Reply | undefined {
    const [name, ...rest] = url.pathname.split('/').slice(2).map(decodeURIComponent);
    const route = `${method} ${rest.join('/')}`;
    if (!name)
      return buildSuccessReply({
        collections: [...collections.keys()].map((collectionName) => ({ name: collectionName })),
      });
    if (route === 'GET exists') return buildSuccessReply({ exists: collections.has(name) });
    if (route === 'PUT ') {
      const { vectors, ...settings } = JSON.parse(stringifyJson(body));
      return buildSuccessReply(!!collections.set(name, { vectors, settings, points: new Map() }));
    }
    if (route === 'DELETE ') return buildSuccessReply(collections.delete(name));
    if (!collections.has(name)) return [404, { status: { error: `Collection \`${name}\` doesn't exist!` } }];
    const { vectors, settings, points } = collections.get(name)!;
    const { sharding_method, strict_mode_config } = settings;
    if (strict_mode_config?.enabled && Number(body.limit) > strict_mode_config.max_query_limit) {
      throw new Error(`Limit exceeded ${body.limit} > ${strict_mode_config.max_query_limit} for "limit"`);
    }
    const getVectorParams = (vectorName: string) => (vectorName === '' ? vectors : vectors[vectorName]);
    const toStoredVectors = (input: any) =>
      Object.fromEntries(
        Object.entries<any[]>(Array.isArray(input) ? { '': input } : input).map(([vectorName, values]) => {
          if (values.length !== getVectorParams(vectorName)?.size)
            throw new Error('Wrong input: Vector dimension error');
          return [
            vectorName,
            getVectorParams(vectorName).distance === 'Cosine'
              ? normalizeVector(values.map(Number))
              : values.map(Number),
          ];
        }),
      );
    const pickMembers = (members: object, selector: boolean | string[]) =>
      Object.fromEntries(
        Object.entries(members).filter(([member]) => selector === true || (selector || []).includes(member)),
      );
    const toResponsePoint = ({ id, vector, payload }: Point) => ({
      id,
      payload: body.with_payload ? pickMembers(payload, body.with_payload) : null,
      vector: body.with_vector ? (vector[''] ?? pickMembers(vector, body.with_vector)) : null,
    });
    const getPoint = (id: unknown) => points.get(stringifyJson(id))!;

    switch (route) {
      case 'GET ':
        return buildSuccessReply({ config: { params: { vectors, sharding_method }, strict_mode_config } });
      case 'POST points':
        return buildSuccessReply(body.ids.flatMap((id: unknown) => getPoint(id) ?? []).map(toResponsePoint));
      case 'POST points/scroll': {
        if (name === 'slow' && body.with_payload !== true) return undefined;
        const offsetKey = body.offset ? getSortKey({ id: body.offset }) : '';
        const remainingPoints = [...points.values()]
          .filter((point) => getSortKey(point) >= offsetKey)
          .sort((a, b) => (getSortKey(a) < getSortKey(b) ? -1 : 1));
        const limit = Number(body.limit);
        return buildSuccessReply({
          points: remainingPoints.slice(0, limit).map(toResponsePoint),
          next_page_offset: remainingPoints[limit]?.id ?? null,
        });
      }
      case 'POST points/query': {
        const { using = '' } = body;
        const query = toStoredVectors({ [using]: body.query })[using]!;
        const isDistance = getVectorParams(using).distance === 'Euclid';
        const computeScore = (vector: number[]) =>
          isDistance
            ? Math.hypot(...vector.map((component, index) => component - query[index]!))
            : computeDotProduct(vector, query);
        const scoredPoints = [...points.values()].flatMap((point) =>
          point.vector[using] ? { ...toResponsePoint(point), score: computeScore(point.vector[using]) } : [],
        );
        return buildSuccessReply({
          points: scoredPoints.sort((a, b) => (isDistance ? 1 : -1) * (a.score - b.score)).slice(0, Number(body.limit)),
        });
      }
      case 'POST points/batch':
        if (sharding_method === 'custom') throw new Error('Wrong input: Shard key not specified');
        for (const [kind, input] of body.operations.flatMap(Object.entries)) {
          for (const point of input.points) {
            if (kind === 'upsert')
              points.set(stringifyJson(point.id), {
                ...point,
                payload: roundPayload(point.payload),
                vector: toStoredVectors(point.vector),
              });
            if (kind === 'delete') points.delete(stringifyJson(point));
            if (kind === 'set_payload') Object.assign(getPoint(point).payload, roundPayload(input.payload));
            if (kind === 'overwrite_payload') getPoint(point).payload = roundPayload(input.payload);
            if (kind === 'delete_payload') for (const key of input.keys) delete getPoint(point).payload[key];
            if (kind === 'update_vectors') Object.assign(getPoint(point.id).vector, toStoredVectors(point.vector));
            if (kind === 'delete_vectors')
              for (const vectorName of input.vector) delete getPoint(point).vector[vectorName];
          }
        }
        return buildSuccessReply(body.operations.map(() => ({ status: 'completed' })));
      default:
        return [404];
    }
  }

  return startJsonService((request) => {
    try {
      return handleRequest(request);
    } catch (error) {
      return [400, { status: { error: (error as Error).message } }];
    }
  }, parseVerbatim);
}
