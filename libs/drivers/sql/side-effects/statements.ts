// Finds the writing statements in a trigger's SQL. This is not a full parser: a condition that it does not recognize
// yields no filter.
import type { TableName, WriteKind } from './catalog.ts';
import { addsInterval, isModificationTimeName, readsClock } from './timestamps.ts';
import {
  findKeyword,
  isIdentifier,
  isKeyword,
  listNestingLevels,
  parseName,
  readName,
  splitTokens,
  type Token,
} from './tokens.ts';

/**
 * | Kind        | The assigned value                                                                    |
 * | ----------- | ------------------------------------------------------------------------------------- |
 * | `timestamp` | The current time, in a column such as `updated_at`                                    |
 * | `eventTime` | The current time, in a column such as `deleted_at`, where null is a state of its own  |
 * | `sum`       | A sum or count that a subquery recomputes                                             |
 * | `statistic` | A recomputed minimum, maximum or average, which can stay equal when a row is removed  |
 * | `relative`  | An expression that reads the column itself                                            |
 */
export type AssignmentKind = 'timestamp' | 'eventTime' | 'sum' | 'statistic' | 'relative' | 'value';

/** A condition that all rows of a statement meet: `column` equals one of the `expressions`. */
export interface Equality {
  readonly column: string;
  readonly expressions: readonly (readonly Token[])[];
}

/** A statement that writes to a table. Column names are lowercase. */
export interface WriteStatement {
  readonly table: TableName;
  /** The kinds of write. An upsert has several. */
  readonly kinds: readonly WriteKind[];
  /** The kind of value that is assigned to each column. Undefined if the statement can change any column. */
  readonly assignments?: ReadonlyMap<string, AssignmentKind>;
  readonly equalities: readonly Equality[];
  /** The columns in an upsert's `ON CONFLICT (…)`. */
  readonly conflictColumns?: readonly string[];
  /** The aliases of SQL Server's `inserted` and `deleted`. */
  readonly rowAliases: readonly string[];
}

const MODIFIERS = 'or abort fail ignore replace rollback into only from table low_priority high_priority quick'.split(
  ' ',
);
const STATEMENT_ENDS = '; end else begin declare returning order limit insert update delete merge'.split(' ');
const SUM_FUNCTIONS = ['sum', 'count', 'total'];
const STATISTIC_FUNCTIONS = ['avg', 'min', 'max'];

export function findWriteStatements(body: readonly Token[]): WriteStatement[] {
  const statements: WriteStatement[] = [];
  for (const tokens of listNestingLevels(body)) {
    for (const [index, token] of tokens.entries()) {
      if (startsWrite(tokens, index)) statements.push(...parseWrite(token.text, tokens.slice(index + 1)));
    }
  }
  return statements;
}

/**
 * Whether a writing statement starts at `index`. Excludes functions such as `replace()`, clauses such as `FOR UPDATE`,
 * and the event in a trigger's header.
 */
function startsWrite(tokens: readonly Token[], index: number): boolean {
  const nextToken = tokens[index + 1];
  return (
    isKeyword(tokens[index], 'insert', 'update', 'delete', 'replace', 'merge', 'truncate') &&
    !isKeyword(tokens[index - 1], '.', 'for', 'key', 'on', 'or') &&
    isIdentifier(nextToken) &&
    !isKeyword(nextToken, 'on', 'of', 'as', 'not', 'set', 'values', 'when')
  );
}

function parseWrite(verb: string, tokens: readonly Token[]): WriteStatement[] {
  const nameIndex = tokens.findIndex((token) => !isKeyword(token, ...MODIFIERS));
  const { parts, endIndex } = readName(tokens, nameIndex);
  // SQL Server's table variables and temporary tables hold no data of the database.
  if (parts.length === 0 || /^[@#]/.test(parts[0]!)) return [];
  const [table, rest] = [toTableName(parts), tokens.slice(endIndex)];
  const unfilteredWrite = { table, equalities: [], rowAliases: [] };
  if (verb === 'truncate') return [{ ...unfilteredWrite, kinds: ['delete'] }];
  if (verb === 'merge') return [{ ...unfilteredWrite, kinds: ['insert', 'update', 'delete'] }];
  if (verb === 'update' || verb === 'delete') {
    return parseModification(verb, tokens.slice(nameIndex, findKeyword(tokens, STATEMENT_ENDS, endIndex)));
  }
  const isReplace = verb === 'replace' || tokens.slice(0, nameIndex).some((token) => isKeyword(token, 'replace'));
  return [parseInsert(table, rest.slice(0, findKeyword(rest, [';'])), isReplace)];
}

function parseInsert(table: TableName, tokens: readonly Token[], isReplace: boolean): WriteStatement {
  const updateIndex = tokens.findIndex(
    (token, index) => isKeyword(token, 'update') && isKeyword(tokens[index - 1], 'do', 'key'),
  );
  if (updateIndex < 0 && !isReplace) return { table, kinds: ['insert'], equalities: [], rowAliases: [] };

  // An existing row that an upsert changes has the inserted values only in the columns on which they conflict.
  const valuesIndex = findKeyword(tokens, ['values']);
  const columns = splitTokens(tokens[valuesIndex - 1]?.children ?? [], ',');
  const values = isKeyword(tokens[valuesIndex + 2], ',')
    ? []
    : splitTokens(tokens[valuesIndex + 1]?.children ?? [], ',');
  const equalities = columns.flatMap((column, index): Equality[] => {
    const [name] = parseName(column) ?? [];
    return name && values[index] ? [{ column: name, expressions: [values[index]] }] : [];
  });
  const setIndex = updateIndex + (isKeyword(tokens[updateIndex + 1], 'set') ? 2 : 1);
  const assignments = isReplace ? undefined : parseAssignments(tokens.slice(setIndex));
  const conflictTarget = isReplace ? undefined : tokens[findKeyword(tokens, ['conflict']) + 1]?.children;
  const conflictColumns = conflictTarget && splitTokens(conflictTarget, ',').flatMap((part) => parseName(part) ?? []);
  return { table, kinds: ['insert', 'update'], assignments, equalities, conflictColumns, rowAliases: [] };
}

/** Parses an UPDATE or a DELETE. `tokens` start with its target table. */
function parseModification(kind: 'update' | 'delete', tokens: readonly Token[]): WriteStatement[] {
  const setIndex = findKeyword(tokens, ['set']);
  const assignments = kind === 'update' ? parseAssignments(tokens.slice(setIndex + 1)) : undefined;
  const [target, ...joinedTables] = listTableReferences(tokens, setIndex);
  if (!target) return [];
  const rowAliases = joinedTables
    .filter(({ table }) => /^(?:inserted|deleted)$/.test(table.name))
    .map(({ alias }) => alias);
  // SQL Server and MySQL can name the target by an alias. MySQL's UPDATE can write to every table before SET.
  const aliasedTable = joinedTables.find(({ alias }) => alias === target.alias);
  const otherTargets = kind === 'update' ? joinedTables.filter(({ index }) => index < setIndex) : [];
  const hasOuterJoin = findKeyword(tokens, ['left', 'right', 'full']) < tokens.length;
  const conjuncts = listConjuncts(tokens, hasOuterJoin ? ['where'] : ['where', 'on']);
  return [aliasedTable ?? target, ...otherTargets].map(({ table, alias }) => ({
    table,
    kinds: [kind],
    assignments,
    equalities: conjuncts.flatMap((conjunct) => parseEqualities(conjunct, alias)),
    rowAliases,
  }));
}

function listTableReferences(
  tokens: readonly Token[],
  setIndex: number,
): { table: TableName; alias: string; index: number }[] {
  const fromIndex = findKeyword(tokens, ['from']);
  return tokens.flatMap((_token, index) => {
    const previousToken = tokens[index - 1];
    const isListed = isKeyword(previousToken, ',') && (index < setIndex || index > fromIndex);
    const { parts, endIndex } = readName(tokens, index);
    if (parts.length === 0 || !(index === 0 || isListed || isKeyword(previousToken, 'from', 'join'))) return [];
    const nextToken = tokens[isKeyword(tokens[endIndex], 'as') ? endIndex + 1 : endIndex];
    const hasAlias =
      isIdentifier(nextToken) && !isKeyword(nextToken, 'set', 'where', 'from', 'using', 'join', 'inner', 'on');
    return [{ table: toTableName(parts), alias: (hasAlias ? nextToken.text : parts.at(-1)!).toLowerCase(), index }];
  });
}

function listConjuncts(tokens: readonly Token[], clauseKeywords: readonly string[]): Token[][] {
  return tokens.flatMap((token, index) => {
    if (!isKeyword(token, ...clauseKeywords)) return [];
    return splitConjuncts(tokens.slice(index + 1, findKeyword(tokens, ['where', 'join', 'inner', 'set'], index + 1)));
  });
}

function splitConjuncts(condition: readonly Token[]): Token[][] {
  if (findKeyword(condition, ['or', 'xor', '|']) < condition.length) return [];
  return splitTokens(condition, 'and').flatMap((part) =>
    part.length === 1 && part[0]!.children ? splitConjuncts(part[0]!.children) : [part],
  );
}

function parseEqualities(conjunct: readonly Token[], alias: string): Equality[] {
  const operatorIndex = findKeyword(conjunct, ['=', 'in']);
  const [left, right] = [conjunct.slice(0, operatorIndex), conjunct.slice(operatorIndex + 1)];
  const createEquality = (name: readonly Token[], expressions: readonly (readonly Token[])[]): Equality[] => {
    const parts = parseName(name);
    const isTargetColumn = parts && (parts.length === 1 || parts.at(-2) === alias);
    return isTargetColumn ? [{ column: parts.at(-1)!, expressions }] : [];
  };
  if (isKeyword(conjunct[operatorIndex], '='))
    return [...createEquality(left, [right]), ...createEquality(right, [left])];
  const list = right.length === 1 ? right[0]!.children : undefined;
  return list ? createEquality(left, isKeyword(list[0], 'select') ? [right] : splitTokens(list, ',')) : [];
}

function parseAssignments(tokens: readonly Token[]): Map<string, AssignmentKind> | undefined {
  const assignments = new Map<string, AssignmentKind>();
  for (const part of splitTokens(tokens.slice(0, findKeyword(tokens, ['from', 'where', 'returning'])), ',')) {
    const operatorIndex = findKeyword(part, ['=', '+=', '-=']);
    const column = parseName(part.slice(0, operatorIndex))?.at(-1);
    if (column === undefined) return undefined;
    const isCompound = !isKeyword(part[operatorIndex], '=');
    assignments.set(column, isCompound ? 'relative' : classifyAssignment(column, part.slice(operatorIndex + 1)));
  }
  return assignments;
}

function classifyAssignment(column: string, expression: readonly Token[]): AssignmentKind {
  const tokens = [...listNestingLevels(expression)].flat();
  const hasKeyword = (...keywords: string[]): boolean => tokens.some((token) => isKeyword(token, ...keywords));
  if (hasKeyword('select') && findKeyword(expression, ['+', '-']) === expression.length) {
    if (hasKeyword(...STATISTIC_FUNCTIONS)) return 'statistic';
    if (hasKeyword(...SUM_FUNCTIONS)) return 'sum';
  }
  const isTime = readsClock(expression) && !hasKeyword('select', 'case');
  if (isTime && isModificationTimeName(column)) return 'timestamp';
  if (tokens.some((token) => isIdentifier(token) && token.text.toLowerCase() === column)) return 'relative';
  return isTime && !addsInterval(expression) ? 'eventTime' : 'value';
}

function toTableName(parts: readonly string[]): TableName {
  return { name: parts.at(-1)!, schema: parts.at(-2) };
}
