import pLimit from 'p-limit';
import type { AttemptContext, Column, HttpService, Predicate, Reader, TableSchema } from '#connector';
import { FabricError, getErrorMessage } from '#errors';
import { isJsonNumber, isJsonObject, type Json, stringifyJson } from '#json';
import { decodeText } from '#http/client';
import {
  formatRequestLabel,
  sendStoreRequest,
  type StoreRequest,
  type StoreResponse,
} from '../documents/http-store.ts';
import { areJsonCellsEqual, parseJsonCell, parseVerbatim } from '../documents/json-cells.ts';
import { createMatcher, getEqualityValues, getTableColumn } from '../documents/matching.ts';
import { listFilterColumns } from '../documents/scan.ts';
import { createWriteConflictError, listDifferingFields, type SequentialCollection } from '../documents/store.ts';
import type { Edit, RowImage } from '../documents/change-format.ts';
import { assertNotPathColumn, getMember } from '../documents/values.ts';
import { getRemainingMs } from '../base/deadline.ts';
import { AttemptAbortedError, createStepFailure, markInDoubt, SourceError } from '../base/errors.ts';
import { buildRemovalPatch } from './merge-patch.ts';
import type { RestTableOptions } from './options.ts';
import { getValueAtPath } from './pages.ts';
import { buildResourceUrl, maskLongSecrets } from './service.ts';
import {
  findFullyMaskedField,
  isConventionallyMaintained,
  resolveStoredDelete,
  resolveStoredUpdate,
} from './stored-row.ts';

const MAX_CONCURRENT_READS = 8;
const MAX_SEND_COUNT = 3;
/** The statuses with which a service rejects the data of a write. */
const CONSTRAINT_STATUSES = [400, 409, 422];

/** A REST resource whose rows are each at `path/key`. A row's id is the URL-encoded `key` part. */
export class RestCollection implements SequentialCollection {
  readonly maxConcurrentEdits = 1;
  readonly isService = true;
  readonly areCellsEquivalent = areJsonCellsEqual;
  private readonly url: URL;
  private readonly keyColumns: Column[];
  private readonly etags = new Map<string, string>();
  /** The ids for which a GET of this attempt found no row. */
  private readonly absentIds = new Set<string>();

  constructor(
    private readonly source: {
      service: HttpService;
      reader: Reader;
      options: RestTableOptions;
      trace: AttemptContext['trace'];
    },
    private readonly table: TableSchema,
    private readonly deadline: number,
  ) {
    this.url = buildResourceUrl(source.service, table.sourceName);
    this.keyColumns = table.key.map((name) => getTableColumn(table, name));
  }

  getValue(image: RowImage, { name }: Column): Json {
    const field = findFieldName(image, name) ?? name.split('.')[0]!;
    const cell = image.get(field);
    const value = parseJsonCell(cell && maskLongSecrets(cell, this.source.service));
    return field.length < name.length ? getMember({ [field]: value }, name) : value;
  }

  getFieldName(image: RowImage, column: Column): string {
    const field = findFieldName(image, column.name);
    if (field === undefined) assertNotPathColumn(column);
    return field ?? column.name;
  }

  encodeCell(value: Json): string {
    return stringifyJson(value);
  }

  getRowId(image: RowImage): string | undefined {
    return buildRowId(this.keyColumns.map((column) => this.getValue(image, column)));
  }

  getRowAddress(id: string): string {
    return `${this.url.pathname.replace(/\/$/, '')}/${id}${this.url.search}`;
  }

  isMaintained(field: string): boolean {
    return this.source.options.maintainedFields?.includes(field) ?? isConventionallyMaintained(field, this.table);
  }

  findUndoBlocker(edit: Edit): string | undefined {
    const field = findFullyMaskedField(edit);
    return field && `the service masks "${field}", so the undo would store the mask`;
  }

  async *findCandidateIds(filters: readonly Predicate[]): AsyncGenerator<string[]> {
    const { table, keyColumns, deadline } = this;
    if (keyColumns.length === 0) throw createStepFailure(`${table.sourceName} has no key, so its rows have no URL.`);
    const keyValueLists = keyColumns.map(({ name }) => getEqualityValues(filters, name));
    if (keyValueLists.every((values) => values !== undefined)) {
      const keys = keyValueLists.reduce<string[][]>(
        (prefixes, values) => prefixes.flatMap((prefix) => values.map((value) => [...prefix, value])),
        [[]],
      );
      return yield keys.flatMap((values) => buildRowId(values) ?? []);
    }
    const { reader, options } = this.source;
    const columns = [...keyColumns, ...listFilterColumns(filters)];
    const matches = createMatcher(filters);
    const ids: string[] = [];
    const writeRows = async (rows: readonly (readonly Json[])[]): Promise<void> => {
      for (const row of rows.filter((values) => matches((column) => values[columns.indexOf(column)]!))) {
        const id = buildRowId(row.slice(0, keyColumns.length));
        if (id === undefined)
          throw createStepFailure(`A row of ${table.sourceName} has no key that can be part of a URL.`);
        ids.push(id);
      }
    };
    const signal = AbortSignal.timeout(Math.max(getRemainingMs(deadline), 0));
    // Filters are sent only with explicit `filterParameters`, because a guessed parameter could have another meaning.
    const request = { table, columns, filters: options.filterParameters ? filters : [], options: table.options ?? {} };
    try {
      const plan = reader.planScan({ ...request, name: table.name, kind: 'Table', parameters: {} });
      await plan.fetch({ signal, deadline, writeRows, writeCsv: () => Promise.resolve() });
    } catch (error) {
      throw error instanceof FabricError || signal.aborted
        ? new SourceError('unavailable', (error as Error).message)
        : error;
    }
    yield ids;
  }

  async readRows(ids: readonly string[]): Promise<Map<string, RowImage>> {
    const limit = pLimit(MAX_CONCURRENT_READS);
    const images = await limit.map(ids, (id) => this.fetchRow(id)).finally(limit.clearQueue);
    return new Map(images.flatMap((image) => (image ? [[this.getRowId(image)!, image]] : [])));
  }

  async applyEdit(edit: Edit, idempotencyKey: string): Promise<Edit> {
    const { id, before, after } = edit;
    if (!before) return this.resolveInsert(edit, await this.sendWrite('POST', undefined, idempotencyKey, after));
    if (!after) return (await this.sendWrite('DELETE', id, idempotencyKey), resolveStoredDelete(edit));
    const patch = new Map(listDifferingFields(this, before, after).map((field) => [field, after.get(field) ?? 'null']));
    if (patch.size === 0) return edit;
    const firstResponseRow = this.parseResponseRow(await this.sendWrite('PATCH', id, idempotencyKey, patch));
    const mayHaveMerged = buildRemovalPatch(new Map([...before, ...(firstResponseRow ?? [])]), patch).size > 0;
    const responseRow =
      (mayHaveMerged && (await this.removeMergedMembers(id!, idempotencyKey, before, patch))) || firstResponseRow;
    return resolveStoredUpdate(edit, patch, responseRow, () => this.fetchRow(id!).catch(() => undefined));
  }

  /**
   * Some services merge a nested object instead of replacing it. Reads the row, and removes any retained members with a
   * second PATCH.
   */
  private async removeMergedMembers(
    id: string,
    idempotencyKey: string,
    before: RowImage,
    patch: RowImage,
  ): Promise<RowImage | undefined> {
    const removals = buildRemovalPatch(before, patch);
    if (removals.size === 0) return undefined;
    try {
      const currentRow = await this.fetchRow(id);
      if (!currentRow || buildRemovalPatch(currentRow, patch).size === 0) return undefined;
      return this.parseResponseRow(await this.sendWrite('PATCH', id, `${idempotencyKey}.nulls`, removals)) ?? patch;
    } catch (error) {
      // The first PATCH is already applied.
      throw markInDoubt(new SourceError('unavailable', getErrorMessage(error)));
    }
  }

  /** Reads the inserted row back, because its undo compares against what a GET returns. */
  private async resolveInsert({ id: sentId, after }: Edit, response: StoreResponse): Promise<Edit> {
    const responseRow = this.parseResponseRow(response);
    const id = (responseRow && this.getRowId(responseRow)) ?? this.parseLocationId(response.headers.location) ?? sentId;
    // A service that deduplicates by another field responds with an existing row, and then not with 201.
    const isCreated = response.status === 201 || this.source.options.postAlwaysCreates || this.absentIds.has(id!);
    const unprovenFlag = isCreated ? undefined : { isUnproven: true };
    const storedRow = id === undefined ? undefined : await this.fetchRow(id).catch(() => undefined);
    // An undo finds the row by the key in its body, which the `Location` header may format differently.
    if (storedRow) return { id: this.getRowId(storedRow), after: storedRow, ...unprovenFlag };
    return { id, after: responseRow ?? after, isUnseen: true, ...unprovenFlag };
  }

  private parseLocationId(location: string | undefined): string | undefined {
    const path = location && URL.parse(location, this.url.href)?.pathname;
    const prefix = `${this.url.pathname.replace(/\/$/, '')}/`;
    return (path?.startsWith(prefix) && path.slice(prefix.length).replace(/\/$/, '')) || undefined;
  }

  private async fetchRow(id: string): Promise<RowImage | undefined> {
    const request = { method: 'GET', path: this.buildRowPath(id), headers: this.source.trace, deadline: this.deadline };
    const response = await sendStoreRequest(this.source.service, request);
    if (response.status === 404 || response.status === 410) return void this.absentIds.add(id);
    if (response.status >= 400)
      throw createStepFailure(`${formatRequestLabel(request)} returned status ${response.status}.`);
    const image = this.parseResponseRow(response);
    if (!image)
      throw createStepFailure(
        `${formatRequestLabel(request)} returned no row with its key. Set "options.rowPath" to the path of the row.`,
      );
    // A weak tag never satisfies If-Match.
    const { etag } = response.headers;
    if (etag?.startsWith('"')) this.etags.set(this.getRowId(image)!, etag);
    return image;
  }

  private async sendWrite(
    method: string,
    id: string | undefined,
    idempotencyKey: string,
    fields?: RowImage,
  ): Promise<StoreResponse> {
    const etag = id && this.etags.get(id);
    const members = fields && [...fields].map(([field, cell]) => `${JSON.stringify(field)}:${cell}`);
    const request: StoreRequest = {
      method,
      path: this.buildRowPath(id),
      headers: { ...this.source.trace, 'idempotency-key': idempotencyKey, ...(etag && { 'if-match': etag }) },
      body: members && `{${members.join()}}`,
      deadline: this.deadline,
      isWrite: true,
    };
    const { service } = this.source;
    let inDoubtError: SourceError | undefined;
    for (let sendCount = 1; ; sendCount++) {
      try {
        const response = await sendStoreRequest(service, request);
        if (response.status < 300) return response;
        if (response.status === 412 && etag) throw createWriteConflictError();
        const kind = CONSTRAINT_STATUSES.includes(response.status) ? 'constraint' : 'rejected';
        throw new SourceError(kind, `${formatRequestLabel(request)} returned status ${response.status}.`);
      } catch (error) {
        if (!(error instanceof SourceError || error instanceof AttemptAbortedError)) throw error;
        if (!('inDoubt' in error && error.inDoubt)) throw inDoubtError ?? error;
        inDoubtError = error;
        if (!service.idempotent || sendCount === MAX_SEND_COUNT) throw inDoubtError;
      }
    }
  }

  private buildRowPath(id: string | undefined): string {
    const { pathname, search } = this.url;
    // Some services end every path in a slash.
    return (id === undefined ? pathname : pathname.replace(/(\/?)$/, (slash) => `/${id}${slash}`)) + search;
  }

  private parseResponseRow({ body, headers }: StoreResponse): RowImage | undefined {
    const { rowPath, rowsPath = '' } = this.source.options;
    let parsedBody: Json;
    try {
      parsedBody = parseVerbatim(decodeText(body!, headers, { fatal: true }));
    } catch {
      return undefined;
    }
    return (rowPath === undefined ? ['', rowsPath] : [rowPath])
      .map((path) => getValueAtPath(parsedBody, path))
      .filter(isJsonObject)
      .map((row) => new Map(Object.entries(row).map(([field, value]) => [field, stringifyJson(value)])))
      .find((image) => this.keyColumns.length === 0 || this.getRowId(image) !== undefined);
  }
}

function findFieldName(image: RowImage, name: string): string | undefined {
  const lowerCaseName = name.toLowerCase();
  return image.has(name) ? name : [...image.keys()].find((field) => field.toLowerCase() === lowerCaseName);
}

/** Returns undefined if a key value is missing, or is not safe as a URL path segment. */
function buildRowId(values: readonly Json[]): string | undefined {
  const isSegment = (value: Json): boolean =>
    isJsonNumber(value) || (typeof value === 'string' && !/^\.{0,2}$|\p{Surrogate}/u.test(value));
  if (values.length === 0 || !values.every(isSegment)) return undefined;
  return values.map((value) => encodeURIComponent(value as string)).join('/');
}
