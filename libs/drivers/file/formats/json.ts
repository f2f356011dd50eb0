import { Tokenizer, TokenParser } from '@streamparser/json';
import { isJsonNumber, isJsonObject, type Json, type JsonObject, parseJsonNumber, stringifyJson } from '#json';
import type { Row, Workspace } from '../convert/workspace.ts';
import { normalizeColumnNames } from '../names.ts';
import { createAmbiguousFileError, createUnreadableFileError, quoteExcerpt } from '../errors.ts';
import type { Cells, LayoutOptions, UploadedFile } from '../tables.ts';
import { streamText } from '../text/decode.ts';
import { extractTableRows } from './json-tables.ts';

const MAX_KEY_COUNT = 16_384;
/** Python writes these literals, which are not JSON. NaN is read as null, and an infinity as a string. */
const NON_FINITE_VALUE = /([:,[]\s*(?:NaN|-?Infinity))/;
const PARTIAL_WORD = /[:,[]\s*-?[A-Za-z]*$/;
const MAX_BUFFERED_LENGTH = 256;

/** The keys that differ only in letter case. They are one column, unless a row has two of them. */
interface KeyGroup {
  lastRecord?: Json;
  isSplit?: boolean;
}

interface Key {
  readonly name: string;
  readonly index: number;
  readonly group: KeyGroup;
  hasFractions?: boolean;
  hasUnquoted?: boolean;
  hasNesting?: boolean;
}

class ExactTokenizer extends Tokenizer {
  protected override parseNumber(text: string): number {
    return parseJsonNumber(text) as number;
  }
}

/** Reads a JSON file that holds an array of objects, an object on each line, or an array under one key. */
export async function readJson(workspace: Workspace, file: UploadedFile, options: LayoutOptions): Promise<Cells> {
  const keys = new KeyRegistry();
  let hasRecords = false;
  async function* readRows(): AsyncIterable<Row[]> {
    for await (const records of readJsonRecords(file, options)) {
      hasRecords ||= records.length > 0;
      yield records.map((record) => keys.toRow(record));
    }
  }
  const { relation } = await workspace.loadRows(readRows());
  if (!hasRecords) await assertRowsPathExists(file, options);

  // Cells are kept as JSON until it is known whether their column has arrays or objects.
  const columns = keys.groupKeysByColumn();
  const items = columns.map((columnKeys, index) => {
    const text = `coalesce(${columnKeys.map((key) => `c${key.index}`).join(', ')})`;
    const cell = `CAST(${text} AS JSON)`;
    const hasNesting = columnKeys.some((key) => key.hasNesting);
    return `${hasNesting ? cell : `if(starts_with(${text}, '"'), ${cell} ->> '$', ${text})`} AS v${index}`;
  });
  await workspace.writeTable(`SELECT ${items.join(', ') || 'NULL'} FROM ${relation}`);
  const names = normalizeColumnNames(columns.map(([firstColumn]) => firstColumn!.name));
  return {
    fields: columns.map((columnKeys, index) => ({
      name: names[index]!,
      storedAs: `v${index}`,
      duckType: columnKeys.some((key) => key.hasNesting) ? 'JSON' : undefined,
      hasFractions: columnKeys.some((key) => key.hasFractions),
      isQuoted: !columnKeys.some((key) => key.hasUnquoted),
    })),
  };
}

class KeyRegistry {
  private readonly keysByName = new Map<string, Key>();
  private readonly groups = new Map<string, KeyGroup>();

  toRow(element: Json): Row {
    const record = isJsonObject(element) ? element : { value: element };
    const row: (string | null)[] = [];
    for (const [name, value] of Object.entries(record)) {
      const key = this.keysByName.get(name) ?? this.addKey(name);
      key.group.isSplit ||= key.group.lastRecord === record;
      key.group.lastRecord = record;
      row[key.index] = null;
      if (value === null) continue;
      const text = (row[key.index] = stringifyJson(value));
      key.hasUnquoted ||= typeof value !== 'string';
      key.hasFractions ||= isJsonNumber(value) && text.includes('.');
      key.hasNesting ||= isJsonObject(value) || Array.isArray(value);
    }
    return row;
  }

  /** The keys of each column. */
  groupKeysByColumn(): Key[][] {
    return [...Map.groupBy(this.keysByName.values(), (key) => (key.group.isSplit ? key : key.group)).values()];
  }

  private addKey(name: string): Key {
    if (this.keysByName.size === MAX_KEY_COUNT)
      throw createUnreadableFileError(`The rows have more than ${MAX_KEY_COUNT} different keys.`);
    const normalizedName = name.trim().toLowerCase();
    const group = this.groups.get(normalizedName) ?? {};
    const key = { name, index: this.keysByName.size, group };
    this.groups.set(normalizedName, group);
    this.keysByName.set(name, key);
    return key;
  }
}

/** Throws if there is no array at `rowsPath`, so that a mistyped path is not read as an empty table. */
async function assertRowsPathExists(file: UploadedFile, { encoding, rowsPath = '$' }: LayoutOptions): Promise<void> {
  for await (const values of streamValues(file, encoding, () => toJsonPath(rowsPath))) {
    if (values.some(Array.isArray)) return;
  }
  throw createUnreadableFileError(`"${file.name}" has no array of rows at ${quoteExcerpt(rowsPath)}.`);
}

function toJsonPath(rowsPath: string): string {
  return rowsPath === '$' ? '$' : rowsPath.replace(/^(\$\.?)?/, '$$.');
}

async function* readJsonRecords(
  file: UploadedFile,
  { encoding, rowsPath, isLegacy }: LayoutOptions,
): AsyncIterable<Json[]> {
  if (rowsPath !== undefined && rowsPath !== '$') {
    return yield* streamValues(file, encoding, () => `${toJsonPath(rowsPath)}.*`);
  }
  // A single top-level object may be a wrapper around the rows, so the first value is buffered until a second arrives.
  let mayBeWrapper = rowsPath === undefined && !/\.(jsonl|ndjson)$/i.test(file.name);
  let bufferedValues: Json[] = [];
  const selectPath = (start: string): string => {
    mayBeWrapper &&= start === '{';
    return start === '[' ? '$.*' : '$';
  };
  for await (const values of streamValues(file, encoding, selectPath)) {
    bufferedValues = bufferedValues.concat(values);
    if (mayBeWrapper && bufferedValues.length < 2) continue;
    mayBeWrapper = false;
    yield bufferedValues.splice(0);
  }
  if (bufferedValues.length === 0) return;
  const document = bufferedValues[0] as JsonObject;
  yield unwrapRows(document, isLegacy);
}

function unwrapRows(document: JsonObject, isLegacy = false): Json[] {
  const arrays = findRowArrays(document, '');
  const nonEmptyArrays = arrays.filter(({ rows }) => rows.length > 0);
  if (nonEmptyArrays.length === 1) return nonEmptyArrays[0]!.rows;
  if (arrays.length === 0) return (!isLegacy && extractTableRows(document)) || [document];
  // If every array is empty, one may be an empty table, or a field of a document that is a single row.
  const detail = `The rows could be under ${(nonEmptyArrays.length > 0 ? nonEmptyArrays : arrays)
    .slice(0, 10)
    .map(({ path }) => quoteExcerpt(path))
    .join(' or ')}.`;
  throw createAmbiguousFileError('rowsPath', detail, 'to one of them, or to "$" if the whole object is one row');
}

function findRowArrays(object: JsonObject, prefix: string): { path: string; rows: Json[] }[] {
  return Object.entries(object).flatMap(([key, value]) => {
    if (isJsonObject(value)) return findRowArrays(value, `${prefix}${key}.`);
    return Array.isArray(value) && (value.length === 0 || value.some(isJsonObject))
      ? [{ path: prefix + key, rows: value }]
      : [];
  });
}

/** Streams the values at the JSON path that `selectPath` returns for the first token of `file`. */
async function* streamValues(
  file: UploadedFile,
  encoding: string | undefined,
  selectPath: (start: string) => string,
): AsyncIterable<Json[]> {
  const values: Json[] = [];
  const tokenizer = new ExactTokenizer();
  let parser: TokenParser | undefined;
  let offset = 0;
  let tokenCount = 0;
  tokenizer.onToken = (token) => {
    if (!parser) {
      parser = new TokenParser({ paths: [selectPath(token.value as string)], keepStack: false, separator: '' });
      parser.onValue = ({ value }) => values.push(value as Json);
    }
    offset = token.offset;
    tokenCount++;
    parser.write(token);
  };
  const parseChunk = (writeTokens: () => void): Json[] => {
    try {
      writeTokens();
    } catch (error) {
      const { message } = error as Error;
      const cause = /^\w+ ended in/.test(message)
        ? 'it is truncated'
        : message.replace(/ (at (chunk )?position|in state).*/s, '');
      throw createUnreadableFileError(`"${file.name}" is not valid JSON after byte ${offset}: ${cause.slice(0, 200)}.`);
    }
    return values.splice(0);
  };
  const writeText = (text: string): void => {
    const segments = text.includes('NaN') || text.includes('Infinity') ? text.split(NON_FINITE_VALUE) : [text];
    for (const [index, segment] of segments.entries()) {
      if (index % 2 === 0) {
        tokenizer.write(segment);
        continue;
      }
      const previousCount = tokenCount;
      tokenizer.write(segment[0]!);
      // The punctuation before the literal is a token only outside a string.
      const literal = segment.slice(1);
      tokenizer.write(
        tokenCount === previousCount ? literal : literal.endsWith('NaN') ? 'null' : `"${literal.trim()}"`,
      );
    }
  };
  // The end of a chunk is buffered, in case it is the start of a non-finite value.
  let bufferedText = '';
  for await (const chunk of streamText(file.path, encoding)) {
    const text = bufferedText + chunk;
    bufferedText = PARTIAL_WORD.exec(text.slice(-MAX_BUFFERED_LENGTH))?.[0] ?? '';
    yield parseChunk(() => writeText(text.slice(0, text.length - bufferedText.length)));
  }
  yield parseChunk(() => {
    writeText(bufferedText);
    tokenizer.end();
    if (parser && !parser.isEnded) parser.end();
  });
}
