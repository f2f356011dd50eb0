import type { CatalogSnapshot, Source, Table } from '#catalog';
import type { Column } from '#connector';

export interface VirtualTable {
  readonly name: string;
  readonly description: string | null;
  readonly columns: readonly Pick<Column, 'name' | 'type'>[];
}

/** The description of a table, a procedure or a source in the system prompt. */
export interface PromptEntry extends VirtualTable {
  readonly attributes: readonly string[];
}

/** Limits in characters. The catalog text totals about 8,000 tokens. */
const MAX_ENTRIES_LENGTH = 24_000;
const MAX_NAMES_LENGTH = 4000;
const MAX_COLUMNS_LENGTH = 4000;
const MAX_DESCRIPTION_LENGTH = 200;

export function listQueryEntries({ tables }: CatalogSnapshot, virtualTables: readonly VirtualTable[]): PromptEntry[] {
  const readableTables = tables.filter(({ kind, source }) => kind !== 'SpWrite' && source.connector.reader);
  const views = virtualTables.map(({ name, description, columns }) => ({ name, description, columns, attributes: [] }));
  return [...readableTables.map(toTableEntry), ...views];
}

/** Lists what steps can write or call, followed by those of `queryEntries` that only a `query` step can read. */
export function listSagaEntries(
  { sources, tables }: CatalogSnapshot,
  queryEntries: readonly PromptEntry[] = [],
): PromptEntry[] {
  const isTarget = ({ connector }: Source): unknown => connector.writer ?? connector.service ?? connector.broker;
  const targetTables = tables.filter(({ source }) => isTarget(source));
  const targetNames = new Set(targetTables.map(({ name }) => name));
  return [
    ...sources.filter(isTarget).map(toSourceEntry),
    ...targetTables.map(toTableEntry),
    ...queryEntries
      .filter(({ name }) => !targetNames.has(name))
      .map((entry) => ({ ...entry, attributes: ['for query steps only'] })),
  ];
}

function toSourceEntry({ name, row }: Source): PromptEntry {
  return { name, description: row.description, columns: [], attributes: [`${row.subType ?? row.type} data source`] };
}

function toTableEntry({ name, kind, schema, source, row }: Table): PromptEntry {
  const inputs = schema.parameters?.map((input) => (input.isRequired ? input.name : `${input.name} (optional)`)) ?? [];
  const attributes = [
    kind === 'Table' ? `${schema.isWritable ? '' : 'read-only '}table` : `${kind} procedure`,
    `in ${source.name}`,
    schema.key.length > 0 && `key ${schema.key.join(' + ')}`,
    inputs.length > 0 && `inputs ${inputs.join(', ')}`,
  ];
  return {
    name,
    description: row.description,
    columns: schema.columns,
    attributes: attributes.filter((attribute) => attribute !== false),
  };
}

/** Returns one line per entry. In a large catalog, the entries least relevant to `topic` are only named or counted. */
export function formatCatalog(entries: readonly PromptEntry[], topic: string): string {
  const words = tokenizeText(topic);
  const rankedEntries = sortByRelevance(entries, words);
  const lines = formatWithinLength(rankedEntries, (entry) => formatEntry(entry, words), MAX_ENTRIES_LENGTH);
  const names = formatWithinLength(rankedEntries.slice(lines.length), ({ name }) => name, MAX_NAMES_LENGTH);
  const omittedCount = entries.length - lines.length - names.length;
  if (names.length > 0) lines.push(`Also, with columns not shown: ${formatList(names, omittedCount)}`);
  return lines.join('\n') || 'Nothing is registered.';
}

function formatEntry({ name, description, columns, attributes }: PromptEntry, words: ReadonlySet<string>): string {
  const scoreColumn = (column: { name: string }): number => Number(findMatchingWords(column.name, words).length > 0);
  const formatItem = (column: PromptEntry['columns'][number]): string => `[${column.name}] ${column.type}`;
  let columnTexts = formatWithinLength(columns, formatItem, MAX_COLUMNS_LENGTH);
  if (columnTexts.length < columns.length) {
    const rankedColumns = columns.toSorted((left, right) => scoreColumn(right) - scoreColumn(left));
    columnTexts = formatWithinLength(rankedColumns, formatItem, MAX_COLUMNS_LENGTH);
  }
  const annotations = description
    ? [...attributes, description.slice(0, MAX_DESCRIPTION_LENGTH).replace(/\s+/g, ' ')]
    : attributes;
  const list = columns.length > 0 ? ` (${formatList(columnTexts, columns.length - columnTexts.length)})` : '';
  return `[${name}]${list}${annotations.length > 0 ? ` -- ${annotations.join('; ')}` : ''}`;
}

/**
 * Sorts `entries` by their matches with `words`. A match weighs more in a name, and less the more entries contain the
 * word.
 */
function sortByRelevance(entries: readonly PromptEntry[], words: ReadonlySet<string>): PromptEntry[] {
  const matches = entries.map((entry) => {
    const text = [entry.name, entry.description, ...entry.columns.map(({ name }) => name)].join(' ');
    return { entry, inName: findMatchingWords(entry.name, words), anywhere: findMatchingWords(text, words) };
  });
  const counts = new Map<string, number>();
  for (const word of matches.flatMap(({ anywhere }) => anywhere)) counts.set(word, (counts.get(word) ?? 0) + 1);
  const computeWeight = (matchedWords: string[]): number =>
    matchedWords.reduce((sum, word) => sum + Math.log(1 + entries.length / counts.get(word)!), 0);
  return matches
    .map(({ entry, inName, anywhere }) => ({ entry, score: 2 * computeWeight(inName) + computeWeight(anywhere) }))
    .sort((left, right) => right.score - left.score)
    .map(({ entry }) => entry);
}

function findMatchingWords(text: string, words: ReadonlySet<string>): string[] {
  return [...tokenizeText(text)].filter((word) => words.has(word));
}

/** Returns the lower-case stems in `text`. `OrderLines`, `order_line` and "order lines" give the same stems. */
function tokenizeText(text: string): Set<string> {
  const spacedText = text.replace(/(\p{Ll})(\p{Lu})/gu, '$1 $2').toLowerCase();
  return new Set(spacedText.match(/\p{L}+|\d+/gu)?.map((word) => word.replace(/(?<=...)(?:ies|es|[sey])$/, '')));
}

function formatWithinLength<T>(
  items: readonly T[],
  formatItem: (item: T) => string,
  remainingLength: number,
): string[] {
  const texts: string[] = [];
  for (const item of items) {
    const text = formatItem(item);
    if ((remainingLength -= text.length + 2) < 0) break;
    texts.push(text);
  }
  return texts;
}

function formatList(items: readonly string[], omittedCount: number): string {
  return (omittedCount > 0 ? [...items, `and ${omittedCount} more`] : items).join(', ');
}
