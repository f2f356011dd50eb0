import { quoteName } from '#connector';
import type { UserCommand } from '../../base/commands.ts';
import type { Trigger, TriggerCatalog } from './catalog.ts';
import { findWriteStatements, type WriteStatement } from './statements.ts';
import { readsClock } from './timestamps.ts';
import {
  isIdentifier,
  isKeyword,
  listNestingLevels,
  readName,
  splitTokens,
  type Token,
  tokenizeSql,
} from './tokens.ts';
import { type ValueSource, VariableTable } from './variables.ts';

/** A statement changes only rows in which `column` has one of the values of `sources`. */
export interface ColumnFilter {
  readonly column: string;
  readonly sources: readonly ValueSource[];
}

export interface TriggerStatement extends Pick<WriteStatement, 'table' | 'kinds' | 'assignments' | 'conflictColumns'> {
  readonly filters: readonly ColumnFilter[];
}

export interface TriggerAnalysis {
  readonly statements: readonly TriggerStatement[];
  /** Whether the trigger runs code that cannot be analyzed, such as dynamic SQL. */
  readonly isOpaque: boolean;
}

interface Call {
  readonly name: string;
  readonly args: readonly (readonly Token[])[];
}

/** Keywords that can precede a parenthesis, and built-in functions that write nothing. */
const READ_ONLY_CALLS = new Set(
  `values if elsif and or not in when then else from distinct row is return exists cast coalesce nullif greatest least extract
  now clock_timestamp statement_timestamp transaction_timestamp timezone date_trunc current_timestamp current_setting
  lower upper trim btrim length md5 concat concat_ws replace abs round to_tsvector setweight gen_random_uuid`.split(
    /\s+/,
  ),
);

/** Finds what a trigger and the routines that it calls can write. */
export function analyzeTrigger({ body }: Trigger, catalog: TriggerCatalog): Promise<TriggerAnalysis> {
  return analyzeSql(body, new VariableTable(), catalog);
}

/** Finds what a step's raw SQL or procedure can write. The filters hold the values of its parameters. */
export function analyzeUserCommand(command: UserCommand, catalog: TriggerCatalog): Promise<TriggerAnalysis> {
  const prefixes = command.kind === 'sql' ? ['@'] : ['@', ''];
  const constants = Object.entries(command.parameters).flatMap(([name, value]) =>
    prefixes.map((prefix) => [prefix + name.toLowerCase(), value] as const),
  );
  const sql = command.kind === 'sql' ? command.text : `CALL ${quoteName(command.procedure.name)}`;
  return analyzeSql(sql, new VariableTable(new Map(constants)), catalog);
}

async function analyzeSql(
  sql: string | null,
  variables: VariableTable,
  catalog: TriggerCatalog,
): Promise<TriggerAnalysis> {
  const statements: WriteStatement[] = [];
  const calls: Call[] = [];
  const parameterNames: [routine: string, names: readonly string[]][] = [];
  const searchedNames = new Set(READ_ONLY_CALLS);
  let isOpaque = false;
  for (let bodies = [sql]; bodies.length > 0;) {
    for (const body of bodies) {
      const tokens = tokenizeSql(body ?? '', catalog.hasBackslashEscapes);
      isOpaque ||= body === null || hasDynamicSql(tokens);
      variables.addBody(tokens);
      statements.push(...findWriteStatements(tokens));
      calls.push(...findCalls(tokens));
    }
    const names = [...new Set(calls.map(({ name }) => name)).difference(searchedNames)];
    for (const name of names) searchedNames.add(name);
    const routines = names.length > 0 ? await catalog.findRoutines(names) : [];
    for (const routine of routines) parameterNames.push([routine.name.toLowerCase(), routine.parameterNames]);
    bodies = routines.map(({ body }) => body);
  }
  for (const [routine, names] of parameterNames) {
    for (const { args } of calls.filter(({ name }) => name === routine)) {
      for (const [index, name] of names.entries()) variables.addAssignment(name, args[index] ?? []);
    }
  }
  return { statements: statements.map((statement) => resolveFilters(statement, variables)), isOpaque };
}

/** Whether a PostgreSQL trigger's text alone proves that it writes to no table. */
export function isReadOnlyTrigger({ body }: Trigger): boolean {
  if (body === null) return false;
  const tokens = tokenizeSql(body, false);
  const hasOtherCalls = findCalls(tokens).some(({ name }) => !READ_ONLY_CALLS.has(name));
  return !hasOtherCalls && !hasDynamicSql(tokens) && findWriteStatements(tokens).length === 0;
}

/** Whether the trigger can set `column` of its table to the current time. True if its text does not rule that out. */
export function canSetCurrentTime({ body }: Trigger, column: string, hasBackslashEscapes: boolean): boolean {
  if (!body) return true;
  const tokens = tokenizeSql(body, hasBackslashEscapes);
  const mayAssign = listNestingLevels(tokens).some((level) =>
    level.some((token, index) => {
      if (token.text.toLowerCase() !== column.toLowerCase()) return isKeyword(token, 'tg_argv');
      const isTarget = isKeyword(level[index + 1], '=', ':=') || isKeyword(level[index - 3], 'into');
      return isTarget || token.kind === 'string';
    }),
  );
  return mayAssign && (readsClock(tokens) || findCalls(tokens).some(({ name }) => !READ_ONLY_CALLS.has(name)));
}

function resolveFilters(
  { table, kinds, assignments, conflictColumns, equalities, rowAliases }: WriteStatement,
  variables: VariableTable,
): TriggerStatement {
  const filters = equalities.flatMap(({ column, expressions }): ColumnFilter[] => {
    const sources = expressions.map((expression) => variables.resolveExpression(expression, rowAliases));
    return sources.every((source) => source !== undefined) ? [{ column, sources: sources.flat() }] : [];
  });
  return { table, kinds, assignments, conflictColumns, filters };
}

function findCalls(body: readonly Token[]): Call[] {
  return [...listNestingLevels(body)].flatMap((tokens) =>
    tokens.flatMap((token, index): Call[] => {
      const argumentList = tokens[index + 1]?.children;
      if (isIdentifier(token) && argumentList)
        return [{ name: token.text.toLowerCase(), args: splitTokens(argumentList, ',') }];
      if (!isKeyword(token, 'call', 'exec', 'execute')) return [];
      // A procedure can be called without parentheses.
      const { parts, endIndex } = readName(tokens, index + 1);
      return parts.length > 0 && !tokens[endIndex]?.children ? [{ name: parts.at(-1)!.toLowerCase(), args: [] }] : [];
    }),
  );
}

function hasDynamicSql(tokens: readonly Token[]): boolean {
  return tokens.some(
    (token, index) =>
      isKeyword(token, 'execute', 'sp_executesql') || (isKeyword(token, 'exec') && !isIdentifier(tokens[index + 1])),
  );
}
