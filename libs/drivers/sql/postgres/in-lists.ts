import type { Json, JsonObject } from '#json';
import { expandInLists } from '../in-lists.ts';
import { maskSql } from './lexer.ts';

/** A longer list is bound as one array, because a statement takes at most 65,535 parameters. */
const MAX_LIST_PARAMETERS = 1000;

/**
 * Expands the array parameters in the `IN` lists of `sql`. Returns the new SQL, and `parameters` with an entry added
 * for each element.
 */
export function expandArrayParameters(
  sql: string,
  parameters: JsonObject,
  backslashEscapes: boolean,
): { sql: string; parameters: JsonObject } {
  const allParameters = { ...parameters };
  let addedCount = 0;
  const addParameter = (value: Json, prefix: string): string => {
    // The lexer accepts the middle dot as part of a name.
    const name = `${prefix}·${addedCount++}`;
    allParameters[name] = value;
    return `@${name}`;
  };
  const expandedSql = expandInLists(sql, parameters, {
    maskSql: (text) => maskSql(text, backslashEscapes),
    formatValue: addParameter,
    formatPredicate: (values, isNegated) =>
      values.length === 0 || values.length > MAX_LIST_PARAMETERS
        ? `${isNegated ? '<> ALL' : '= ANY'} (${addParameter([...values], 'list')})`
        : undefined,
  });
  return { sql: expandedSql, parameters: allParameters };
}
