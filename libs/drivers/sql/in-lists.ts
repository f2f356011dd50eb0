import { isJsonObject, type Json, type JsonObject } from '#json';
import { createStepFailure } from '../base/errors.ts';

/** How a SQL dialect writes the values of an expanded array parameter. */
export interface InListSyntax {
  /** Returns `sql` with comments replaced by spaces, and quoted text by apostrophes, at the same offsets. */
  maskSql(sql: string): string;
  formatValue(value: Json, parameterName: string): string;
  /** Returns the SQL that replaces `[NOT] IN (…)` for a list of arrays. It must return a string if `values` is empty. */
  formatPredicate(values: readonly Json[], isNegated: boolean): string | undefined;
}

interface Span {
  readonly start: number;
  readonly end: number;
}

interface Replacement extends Span {
  readonly sql: string;
}

/** The span of `[NOT] IN (…)` or of `[NOT] IN @name`. */
interface InList extends Span {
  readonly isNegated: boolean;
  readonly hasParentheses: boolean;
  readonly items: readonly Span[];
  /** The parameters that are not inside further parentheses or brackets. */
  readonly parameterNames: readonly string[];
}

type OpenList = Omit<InList, 'end' | 'items' | 'parameterNames'> & {
  readonly items: Span[];
  readonly parameterNames: string[];
  itemStart: number;
};

const NAME_PATTERN = String.raw`[\w$\u0080-\uffff]+`;
const TOKEN_PATTERN = new RegExp(
  String.raw`(not\s+)?(in\s*)(?:\(|@(${NAME_PATTERN}))|@*${NAME_PATTERN}|[()[\],]`,
  'gi',
);
/** An item that is one parameter, also in redundant parentheses or as the only value of a subquery. */
const PARAMETER_ITEM = new RegExp(String.raw`^\s*(?:(?:select|values)\b)?[\s(]*@(${NAME_PATTERN})[\s)]*$`, 'i');
const SUBQUERY_PATTERN = /^\s*(?:select|with|values)\b/i;

/** Replaces each array parameter in an `IN` list with its elements. An array elsewhere stays one value. */
export function expandInLists(sql: string, parameters: JsonObject, syntax: InListSyntax): string {
  const arrays = new Map(
    Object.entries(parameters).filter((entry): entry is [string, Json[]] => Array.isArray(entry[1])),
  );
  if (arrays.size === 0) return sql;
  const maskedSql = syntax.maskSql(sql);
  const replacements = findInLists(maskedSql).flatMap((list) => buildReplacements(list, maskedSql, arrays, syntax));
  let [expandedSql, offset] = ['', 0];
  for (const replacement of replacements.sort((a, b) => a.start - b.start)) {
    expandedSql += `${sql.slice(offset, replacement.start)} ${replacement.sql} `;
    offset = replacement.end;
  }
  return expandedSql + sql.slice(offset);
}

/** Builds a `maskSql` from a pattern whose matches include every comment and every piece of quoted text. */
export function createSqlMasker(tokens: RegExp, commentStart: RegExp): InListSyntax['maskSql'] {
  return (sql) =>
    sql.replace(tokens, (token) => {
      if (commentStart.test(token)) return ' '.repeat(token.length);
      return /^['"`[]/.test(token) ? "'".repeat(token.length) : token;
    });
}

/** Builds a `formatPredicate` for a dialect that writes an empty list as a subquery without rows. */
export function createEmptyListFormatter(emptySubquery: string): InListSyntax['formatPredicate'] {
  return (values, isNegated) => (values.length === 0 ? `${isNegated ? 'NOT ' : ''}IN (${emptySubquery})` : undefined);
}

function findInLists(maskedSql: string): InList[] {
  const lists: InList[] = [];
  // One entry per open parenthesis or bracket. It is undefined unless it opens an IN list.
  const stack: (OpenList | undefined)[] = [];
  for (const { 0: token, 1: notKeyword, 2: keyword, 3: bareName, index: start } of maskedSql.matchAll(TOKEN_PATTERN)) {
    const end = start + token.length;
    const currentList = stack.at(-1);
    if (keyword) {
      const list = {
        start,
        isNegated: notKeyword !== undefined,
        hasParentheses: !bareName,
        items: [],
        parameterNames: [],
      };
      if (bareName) lists.push({ ...list, end, items: [{ start: end - bareName.length - 1, end }] });
      else stack.push({ ...list, itemStart: end });
    } else if (token === '(' || token === '[') {
      stack.push(undefined);
    } else if (token === ',' || token === ')' || token === ']') {
      currentList?.items.push({ start: currentList.itemStart, end: start });
      if (currentList) currentList.itemStart = end;
      if (token !== ',' && stack.pop()) lists.push({ ...currentList!, end });
    } else if (token.startsWith('@')) {
      currentList?.parameterNames.push(token.slice(1));
    }
  }
  return lists;
}

function buildReplacements(
  list: InList,
  maskedSql: string,
  arrays: ReadonlyMap<string, Json[]>,
  syntax: InListSyntax,
): Replacement[] {
  const texts = list.items.map(({ start, end }) => maskedSql.slice(start, end));
  if (SUBQUERY_PATTERN.test(texts[0]!) && !(texts.length === 1 && PARAMETER_ITEM.test(texts[0]!))) return [];
  const names = texts.map((text) => PARAMETER_ITEM.exec(text)?.[1] ?? '');
  const itemArrays = names.map((name) => arrays.get(name));
  assertExpandable(list, new Set(names), arrays);

  const predicate = itemArrays.every((array) => array !== undefined)
    ? syntax.formatPredicate(itemArrays.flat(), list.isNegated)
    : undefined;
  if (predicate !== undefined) return [{ start: list.start, end: list.end, sql: predicate }];

  const firstValueIndex = itemArrays.findIndex((array) => array?.length !== 0);
  return list.items.flatMap(({ start, end }, index): Replacement[] => {
    const array = itemArrays[index];
    if (!array) return [];
    // An empty array is removed together with one adjacent comma.
    if (array.length === 0)
      return [index < firstValueIndex ? { start, end: end + 1, sql: '' } : { start: start - 1, end, sql: '' }];
    const sql = array.map((value) => syntax.formatValue(value, names[index]!)).join(', ');
    return [{ start, end, sql: list.hasParentheses ? sql : `(${sql})` }];
  });
}

/**
 * Throws if an array or object would be compared as JSON text. That equals no row, so `NOT IN` would match every row.
 */
function assertExpandable(list: InList, itemNames: ReadonlySet<string>, arrays: ReadonlyMap<string, Json[]>): void {
  const operand = list.parameterNames.find((name) => arrays.has(name) && !itemNames.has(name));
  if (operand !== undefined) {
    throw createStepFailure(
      `The array @${operand} is part of an expression in an IN list. Write IN (@${operand}) to expand it.`,
    );
  }
  for (const name of itemNames) {
    const index = arrays.get(name)?.findIndex((value) => Array.isArray(value) || isJsonObject(value)) ?? -1;
    if (index >= 0)
      throw createStepFailure(`Element ${index} of @${name} is an array or an object; IN takes only scalar values.`);
  }
}
