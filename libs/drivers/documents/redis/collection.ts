import {
  type AttemptContext,
  type Column,
  type HistoryUpdate,
  isUniqueKey,
  type Predicate,
  type TableSchema,
} from '#connector';
import type { Json } from '#json';
import { databaseClock } from '#runtime';
import { readImages } from '../change.ts';
import { filterIds, listFilterColumns, planFullScan } from '../scan.ts';
import {
  type AtomicCollection,
  createDuplicateKeyError,
  createWriteConflictError,
  type SequentialCollection,
} from '../store.ts';
import type { Edit, RowImage } from '../change-format.ts';
import { createStepFailure } from '../../base/errors.ts';
import { COMMIT_SCRIPT } from './commit-script.ts';
import { decodeRedisCell, encodeRedisCell, KeyPattern, toBuffer, toByteString } from './keys.ts';
import { readRows } from './reader.ts';
import {
  EXPIRES_FIELD,
  getReceiptsKey,
  HISTORY_KEY,
  ID_FIELD,
  KEY_AND_FIELD_TYPE,
  ORDER_KEY,
  PLACEHOLDER_FIELD,
} from './storage-format.ts';
import type { RedisCommand, RedisServer } from './server.ts';

/** The expiry time that PEXPIRETIME reports for a key without one. */
const NO_EXPIRY = '-1';

/** The hashes that match one key pattern. */
export class RedisCollection implements SequentialCollection, AtomicCollection {
  readonly maxConcurrentEdits = 100;
  private readonly pattern: KeyPattern;

  constructor(
    private readonly server: RedisServer,
    private readonly table: TableSchema,
    private readonly deadline: number,
  ) {
    this.pattern = new KeyPattern(table.sourceName);
  }

  getValue(image: RowImage, column: Column): Json {
    const field = this.getFieldName(image, column);
    return field === ID_FIELD && image.has(ID_FIELD)
      ? this.pattern.decodeId(image.get(ID_FIELD)!, column)
      : decodeRedisCell(image.get(field), column);
  }

  getFieldName(_image: RowImage, { name }: Column): string {
    return name === this.pattern.column ? ID_FIELD : toByteString(name);
  }

  encodeCell(value: Json, column: Column): string | undefined {
    return encodeRedisCell(value, column);
  }

  completeInsert(image: RowImage): RowImage {
    const { column, sourceName } = this.pattern;
    const id = image.get(ID_FIELD);
    if (id === undefined) throw createStepFailure(`A row needs "${column}", which completes its key, ${sourceName}.`);
    if (!this.pattern.buildKey(id))
      throw createStepFailure(`The row's key starts with a prefix that is reserved for receipts.`);
    const isField = this.table.columns.some(({ nativeType }) => nativeType === KEY_AND_FIELD_TYPE);
    return isField ? new Map([[toByteString(column), id], ...image]) : image;
  }

  getRowId(image: RowImage): string | undefined {
    return image.get(ID_FIELD);
  }

  getRowAddress(id: string): string {
    return this.pattern.buildKey(id)!.toString('latin1');
  }

  async *findCandidateIds(filters: readonly Predicate[]): AsyncGenerator<string[]> {
    const { server, pattern, deadline } = this;
    const filteredIds = pattern.getFilteredIds(filters, this.table.columns);
    if (filteredIds) return yield filteredIds.filter((id) => pattern.buildKey(id));
    yield* filterIds(filters, readRows(server, pattern, planFullScan(listFilterColumns(filters)), { deadline }));
  }

  async readRows(ids: readonly string[]): Promise<Map<string, RowImage>> {
    const commands = ids.flatMap((id) =>
      ['HGETALL', 'PEXPIRETIME'].map((commandName): RedisCommand => [commandName, this.pattern.buildKey(id)!]),
    );
    const replies = await this.server.sendCommands(this.deadline, commands);
    const images = new Map<string, RowImage>();
    for (const [index, id] of ids.entries()) {
      const fieldsAndValues = ((replies[2 * index] ?? []) as Buffer[]).map((bytes) => bytes.toString('latin1'));
      if (fieldsAndValues.length === 0) continue;
      const image = new Map([[ID_FIELD, id]]);
      if (fieldsAndValues.length > 2 || fieldsAndValues.join('') !== '')
        for (let fieldIndex = 0; fieldIndex < fieldsAndValues.length; fieldIndex += 2)
          image.set(fieldsAndValues[fieldIndex]!, fieldsAndValues[fieldIndex + 1]!);
      const expires = replies[2 * index + 1] as number;
      images.set(id, expires > 0 ? image.set(EXPIRES_FIELD, String(expires)) : image);
    }
    return images;
  }

  /** The only unique key is the column that completes a hash's key. */
  async findCollidingRows(
    columns: readonly string[],
    images: readonly RowImage[],
  ): Promise<(RowImage | undefined)[] | undefined> {
    if (!isUniqueKey([[this.pattern.column]], columns)) return undefined;
    const ids = images.map((image) => this.getRowId(image)!);
    const existingRows = await readImages(this, ids);
    return ids.map((id) => existingRows.get(id));
  }

  async applyEdit(edit: Edit): Promise<Edit> {
    await this.runCommitScript([edit], [], []);
    return edit;
  }

  async readHistory(rowKeys: readonly string[]): Promise<(string | undefined)[]> {
    const [values] = await this.server.sendCommands(this.deadline, [['HMGET', HISTORY_KEY, ...rowKeys]]);
    if (values === undefined) throw createStepFailure(`The key ${HISTORY_KEY} is not a hash.`);
    return (values as (Buffer | null)[]).map((value) => value?.toString('utf8', value.indexOf(' ') + 1));
  }

  commit(
    edits: readonly Edit[],
    updates: readonly HistoryUpdate[],
    attempt: AttemptContext,
    content?: string,
  ): Promise<number> {
    // Not Redis's clock, because a user with only @read, @write and @scripting may not run TIME.
    const timedUpdates = updates.map((update) => ({ ...update, next: `${databaseClock.now()} ${update.next}` }));
    const receiptArguments = [attempt.step, JSON.stringify(timedUpdates), ...(content === undefined ? [] : [content])];
    return this.runCommitScript(edits, [getReceiptsKey(attempt.saga), ORDER_KEY, HISTORY_KEY], receiptArguments);
  }

  private async runCommitScript(
    edits: readonly Edit[],
    receiptKeys: string[],
    extraArguments: (string | number)[],
  ): Promise<number> {
    const keys = [...edits.map(({ id }) => this.pattern.buildKey(id!)!), ...receiptKeys];
    const command: RedisCommand = [
      'EVAL',
      COMMIT_SCRIPT,
      keys.length,
      ...keys,
      toBuffer(JSON.stringify(edits.map(toScriptEdit))),
      ...extraArguments,
    ];
    const [reply] = await this.server.sendCommands(this.deadline, [command], true);
    if (typeof reply === 'number') return reply;
    if (reply === undefined)
      throw createStepFailure('A key that is reserved for receipts holds a value of the wrong type.');
    throw (reply as Buffer).toString() === 'duplicate' ? createDuplicateKeyError() : createWriteConflictError();
  }
}

function toScriptEdit({ before, after }: Edit): object {
  const [previousFields, nextFields] = [before && getHashFields(before), after && getHashFields(after)];
  const expires =
    after && after.get(EXPIRES_FIELD) !== before?.get(EXPIRES_FIELD)
      ? (after.get(EXPIRES_FIELD) ?? NO_EXPIRY)
      : undefined;
  return {
    before: previousFields && { fields: [...previousFields], expires: before!.get(EXPIRES_FIELD) ?? NO_EXPIRY },
    isDelete: !after,
    set: [...(nextFields ?? [])].filter(([field, cell]) => previousFields?.get(field) !== cell),
    unset: nextFields ? [...(previousFields?.keys() ?? [])].filter((field) => !nextFields.has(field)) : [],
    expires,
  };
}

function getHashFields(image: RowImage): RowImage {
  const fields = [...image].filter(([field]) => field !== ID_FIELD && field !== EXPIRES_FIELD);
  return new Map(fields.length > 0 ? fields : [PLACEHOLDER_FIELD]);
}
