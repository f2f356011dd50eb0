import { randomUUID } from 'node:crypto';
import type { Schemas } from '@qdrant/js-client-rest';
import type { Column, Predicate, TableSchema } from '#connector';
import { type Json, type JsonObject, parseJson, stringifyJson } from '#json';
import { parseJsonCell, parseVerbatim } from '../json-cells.ts';
import { filterIds, listFilterColumns, planFullScan } from '../scan.ts';
import { createDuplicateKeyError, listDifferingFields, type SequentialCollection, splitIntoBatches } from '../store.ts';
import type { Edit, RowImage } from '../change-format.ts';
import { assertNotPathColumn, isNumeric, toComparable } from '../values.ts';
import { createStepFailure, markInDoubt, SourceError } from '../../base/errors.ts';
import type { Point, QdrantApi } from './api.ts';
import { getColumnValue, getFieldPath, getFilteredIds, getNamedVectors, isPlainKey, parsePointId } from './columns.ts';
import { PAYLOAD_PREFIX, VECTOR_PREFIX } from './schema-format.ts';
import { POINTS_PER_CALL, readPoints } from './reader.ts';
import { isWithinTolerance } from './tolerance.ts';

type Operation = Schemas['UpdateOperation'];

/**
 * A Qdrant collection. An image's fields are the paths from `getFieldPath`, and a row's id is the JSON text of the
 * point's id.
 */
export class QdrantCollection implements SequentialCollection {
  readonly maxConcurrentEdits = 8;
  readonly isService = true;
  readonly areCellsEquivalent = isWithinTolerance;

  constructor(
    private readonly api: QdrantApi,
    private readonly table: TableSchema,
    private readonly deadline: number,
  ) {}

  getValue(image: RowImage, column: Column): Json {
    const cell = image.get(getFieldPath(column));
    if (cell !== undefined || !column.name.includes('.')) return parseJsonCell(cell);
    return getColumnValue({ id: null, payload: extractMembers(image, PAYLOAD_PREFIX, parseJson) }, column);
  }

  getFieldName(_image: RowImage, column: Column): string {
    const path = getFieldPath(column);
    if (path.startsWith(PAYLOAD_PREFIX)) assertNotPathColumn({ ...column, name: path.slice(PAYLOAD_PREFIX.length) });
    return path;
  }

  encodeCell(value: Json, column: Column): string | undefined {
    if (value === null) return undefined;
    if (getFieldPath(column) === 'id') {
      const id = parsePointId(typeof value === 'string' ? value : stringifyJson(value));
      if (id === undefined) throw createStepFailure("A point's id must be an unsigned 64-bit integer or a UUID.");
      return stringifyJson(id);
    }
    if (column.type === 'bool') return String(toComparable(value, column) === 1);
    return isNumeric(column) ? String(toComparable(value, column)) : stringifyJson(value);
  }

  completeInsert(image: RowImage): RowImage {
    if (image.has('id')) return image;
    if (this.table.columns.some((column) => column.name === 'id' && isNumeric(column)))
      throw createStepFailure('A row needs an "id".');
    return new Map([['id', JSON.stringify(randomUUID())], ...image]);
  }

  getRowId(image: RowImage): string | undefined {
    return image.get('id');
  }

  getRowAddress(id: string): string {
    return `${this.table.sourceName}/${id}`;
  }

  async *findCandidateIds(filters: readonly Predicate[]): AsyncGenerator<string[]> {
    const filteredIds = getFilteredIds(filters);
    if (filteredIds) return yield filteredIds.map(stringifyJson);
    const scan = planFullScan(listFilterColumns(filters));
    yield* filterIds(filters, readPoints(this.api, this.table, scan, { deadline: this.deadline }));
  }

  async readRows(ids: readonly string[]): Promise<Map<string, RowImage>> {
    const images = new Map<string, RowImage>();
    for (const batch of splitIntoBatches(ids, POINTS_PER_CALL)) {
      const body = { ids: batch.map(toPointId), with_payload: true, with_vector: true };
      const points = await this.api.callRoute(
        'POST /points',
        this.table.sourceName,
        body,
        { deadline: this.deadline },
        parseVerbatim,
      );
      for (const point of points) images.set(stringifyJson(point.id), toRowImage(point));
    }
    return images;
  }

  async applyEdit(edit: Edit): Promise<Edit> {
    const { before, after } = edit;
    const id = edit.id!;
    // Qdrant has only upserts, which would replace an existing point.
    if (!before && (await this.readRows([id])).size > 0) throw createDuplicateKeyError();
    const changedFields = after ? listDifferingFields(this, before ?? new Map(), after) : [];
    const operations =
      before && after
        ? buildUpdates(id, changedFields, after)
        : [after ? buildUpsert(id, after) : { delete: { points: [toPointId(id)] } }];
    if (operations.length === 0) return edit;
    const results = await this.api.callRoute(
      'POST /points/batch?wait=true',
      this.table.sourceName,
      { operations },
      { deadline: this.deadline },
    );
    if (results.some(({ status }) => status !== 'completed')) {
      throw markInDoubt(
        new SourceError('unavailable', 'Qdrant accepted the write, but did not report the status "completed".'),
      );
    }
    return changedFields.some((field) => field.startsWith(VECTOR_PREFIX))
      ? this.withStoredVectors(edit, changedFields)
      : edit;
  }

  /** Qdrant rounds a vector to 32 bits, and for cosine scales it to a length of 1. */
  private async withStoredVectors(edit: Edit, changedFields: readonly string[]): Promise<Edit> {
    // If this read fails, the write is still applied. Its undo may then report a conflict.
    const storedImage = (await this.readRows([edit.id!]).catch(() => undefined))?.get(edit.id!) ?? [];
    const vectors = [...storedImage].filter(
      ([field]) => field.startsWith(VECTOR_PREFIX) && changedFields.includes(field),
    );
    return { ...edit, after: new Map([...edit.after!, ...vectors]) };
  }
}

function buildUpsert(id: string, image: RowImage): Operation {
  return {
    upsert: {
      points: [{ id: toPointId(id), vector: buildVectorStruct(image), payload: extractMembers(image, PAYLOAD_PREFIX) }],
    },
  };
}

/** A batch stops at its first error, so the vector operations, the only ones that Qdrant can reject, come first. */
function buildUpdates(id: string, changedFields: readonly string[], after: RowImage): Operation[] {
  const points = [toPointId(id)];
  const writtenCells = new Map([...after].filter(([field]) => changedFields.includes(field)));
  const [vectors, fields] = [VECTOR_PREFIX, PAYLOAD_PREFIX].map((prefix) =>
    changedFields.filter((field) => field.startsWith(prefix)),
  ) as [string[], string[]];
  const removedVectors = vectors.filter((field) => !after.has(field)).map((field) => field.slice(VECTOR_PREFIX.length));
  const operations: Operation[] = [];
  if (removedVectors.length < vectors.length)
    operations.push({ update_vectors: { points: [{ id: points[0]!, vector: buildVectorStruct(writtenCells) }] } });
  if (removedVectors.length > 0) operations.push({ delete_vectors: { points, vector: removedVectors } });
  const deletedKeys = fields.filter((field) => !after.has(field)).map((field) => field.slice(PAYLOAD_PREFIX.length));
  // Only as a last resort, because an overwrite rounds the doubles of all other fields again.
  if (!deletedKeys.every(isPlainKey) || fields.some((field) => after.get(field) === 'null')) {
    return [...operations, { overwrite_payload: { points, payload: extractMembers(after, PAYLOAD_PREFIX) } }];
  }
  if (deletedKeys.length < fields.length) {
    operations.push({ set_payload: { points, payload: extractMembers(writtenCells, PAYLOAD_PREFIX) } });
  }
  if (deletedKeys.length > 0) operations.push({ delete_payload: { points, keys: deletedKeys } });
  return operations;
}

function toPointId(id: string): Schemas['ExtendedPointId'] {
  return parseJson(id) as Schemas['ExtendedPointId'];
}

function buildVectorStruct(image: RowImage): Schemas['VectorStruct'] {
  const vectors = extractMembers(image, VECTOR_PREFIX);
  return (Object.keys(vectors).length === 1 ? (vectors[''] ?? vectors) : vectors) as Schemas['VectorStruct'];
}

function extractMembers(image: RowImage, prefix: string, parse: (cell: string) => Json = parseVerbatim): JsonObject {
  const cells = [...image].filter(([field]) => field.startsWith(prefix));
  return Object.fromEntries(cells.map(([field, cell]) => [field.slice(prefix.length), parse(cell)]));
}

function toRowImage(point: Point): RowImage {
  const toCells = (prefix: string, members: JsonObject): [string, string][] =>
    Object.entries(members).map(([name, value]) => [prefix + name, stringifyJson(value)]);
  return new Map([
    ['id', stringifyJson(point.id)],
    ...toCells(VECTOR_PREFIX, getNamedVectors(point)),
    ...toCells(PAYLOAD_PREFIX, point.payload ?? {}),
  ]);
}
