import pg from 'pg';
import type { TableSchema } from '#connector';
import type { JsonObject } from '#json';
import { createStepFailure } from '../../base/errors.ts';
import { createNamedStatement, type Statement } from './batch.ts';
import type { PostgresSession } from './session.ts';
import { COLUMNS_SQL } from './tables.ts';
import {
  toColumnType,
  getPrecisionAndScale,
  getValueCodec,
  type TableColumn,
  type PostgresType,
  buildTypeSql,
} from './types.ts';
import { encodeValue } from './values.ts';

interface Argument {
  /** Empty for an unnamed argument. */
  readonly name: string;
  /** `pg_proc.proargmodes`: `i` IN, `o` OUT, `b` INOUT, `v` VARIADIC, `t` TABLE column. */
  readonly mode: string;
  readonly type: PostgresType;
}

/** Only a column of a row type has a type modifier: PostgreSQL discards those of parameters and return values. */
type ResultColumn = Pick<TableColumn, 'name' | 'type'> & Partial<TableColumn>;

/** A procedure or a function. The property names are the JSON keys in `buildRoutinesSql`. */
export interface Routine {
  readonly schema: string;
  readonly name: string;
  /** The qualified, quoted name. */
  readonly sql: string;
  /** The input types in parentheses. */
  readonly signature: string;
  readonly isVisible: boolean;
  readonly isProcedure: boolean;
  readonly returnsSet: boolean;
  readonly arguments: readonly Argument[];
  /** The number of trailing inputs that have defaults. */
  readonly defaultCount: number;
  readonly returnType: PostgresType;
  readonly rowColumns: readonly ResultColumn[] | null;
}

const buildRoutinesSql = (where: string): string => `
  SELECT json_build_object('schema', nspname, 'name', proname, 'sql', format('%I.%I', nspname, proname),
    'signature', format('(%s)', oidvectortypes(proargtypes)), 'isVisible', nspname = ANY (current_schemas(false)),
    'isProcedure', prokind = 'p', 'returnsSet', proretset, 'defaultCount', pronargdefaults, 'returnType', ${buildTypeSql('prorettype')},
    'rowColumns', (SELECT ${COLUMNS_SQL} FROM pg_class c WHERE c.oid = (SELECT typrelid FROM pg_type WHERE oid = prorettype)),
    'arguments', ARRAY(
      SELECT json_build_object('name', coalesce(proargnames[ordinal], ''), 'mode', coalesce(proargmodes[ordinal], 'i'),
        'type', ${buildTypeSql('argument.type')})
      FROM unnest(coalesce(proallargtypes, proargtypes::oid[])) WITH ORDINALITY AS argument(type, ordinal) ORDER BY ordinal))
  FROM pg_proc JOIN pg_namespace ON pg_namespace.oid = pronamespace
  WHERE prokind IN ('f', 'p') AND prorettype <> 'trigger'::regtype AND nspname !~ '^pg_|^information_schema$' AND ${where}`;

const FIND_CASE_INSENSITIVE = {
  text: buildRoutinesSql('lower(proname::text) IN (lower($1 COLLATE "C"), lower($2 COLLATE "C"))'),
};
const FIND_BY_QUALIFIED_NAME = createNamedStatement(
  buildRoutinesSql('proname = (parse_ident($1, false))[2]::name AND nspname = (parse_ident($1, false))[1]::name'),
);

async function queryRoutines(session: PostgresSession, statement: Statement): Promise<Routine[]> {
  return (await session.query(statement)).rows.map(([json]) => JSON.parse(json ?? '') as Routine);
}

export function findRoutinesByName(session: PostgresSession, names: readonly [string, string]): Promise<Routine[]> {
  return queryRoutines(session, { ...FIND_CASE_INSENSITIVE, values: names });
}

/** Loads the current definition of the routine that a registered schema refers to. */
export async function resolveRoutine(
  session: PostgresSession,
  { sourceName, parameters = [] }: TableSchema,
): Promise<Routine> {
  const overloads = await queryRoutines(session, { ...FIND_BY_QUALIFIED_NAME, values: [sourceName] });
  const names = parameters.map(({ name }) => name).join();
  const candidates = overloads.filter((routine) => {
    if (sourceName !== routine.sql) return sourceName === routine.sql + routine.signature;
    return (
      overloads.length === 1 ||
      listRoutineInputs(routine)
        .map(({ name }) => name)
        .join() === names
    );
  });
  const [routine] = candidates;
  if (routine && candidates.length === 1) return routine;
  throw createStepFailure(
    `The procedure ${sourceName} ${routine ? 'now has overloads. Register it again' : 'does not exist'}.`,
  );
}

/** Returns the routine's input parameters. Unnamed inputs are called `$1`, `$2` and so on. */
function listRoutineInputs(routine: Routine): { name: string; argument: Argument; isRequired: boolean }[] {
  const inputs = routine.arguments.filter(({ mode }) => 'ibv'.includes(mode));
  return inputs.map((argument, index) => ({
    name: argument.name || `$${index + 1}`,
    argument,
    isRequired: index < inputs.length - routine.defaultCount,
  }));
}

/** Whether the routine returns a single row that consists of its OUT parameters. */
export function hasOutParameters(routine: Routine): boolean {
  return !routine.returnsSet && routine.arguments.some(({ mode }) => 'ob'.includes(mode));
}

/** Returns the columns of the routine's result, in order. */
export function listResultColumns(routine: Routine): ResultColumn[] {
  const outputs = routine.arguments.filter(({ mode }) => 'obt'.includes(mode));
  const scalar =
    routine.returnType.category === 'P' ? [] : [{ name: outputs[0]?.name || routine.name, type: routine.returnType }];
  const results = outputs.length > 1 || routine.isProcedure ? outputs : (routine.rowColumns ?? scalar);
  return results.map((result, index) => ({ ...result, name: result.name || `column${index + 1}` }));
}

export function toRoutineSchema(routine: Routine, isOverloaded: boolean): TableSchema {
  return {
    sourceName: routine.sql + (isOverloaded ? routine.signature : ''),
    name: routine.name,
    columns: listResultColumns(routine).map((result) => ({
      name: result.name,
      type: toColumnType(result.type),
      isNullable: true,
      ...getPrecisionAndScale(result),
    })),
    key: [],
    isWritable: false,
    parameters: listRoutineInputs(routine).map(({ name, isRequired }) => ({ name, isRequired })),
  };
}

export function buildCallStatement(routine: Routine, parameters: JsonObject): Statement {
  const inputs = listRoutineInputs(routine);
  const unknownName = Object.keys(parameters).find(
    (parameterName) => !inputs.some(({ name }) => name === parameterName),
  );
  if (unknownName !== undefined) throw createStepFailure(`${routine.sql} has no parameter "${unknownName}".`);
  const values: (string | null)[] = [];
  const argumentsSql: string[] = [];
  // Arguments are positional until the first omitted argument, and named after it.
  let isByName = false;
  for (const argument of routine.arguments) {
    const { mode, type } = argument;
    const input = inputs.find((candidate) => candidate.argument === argument);
    if (!input && !routine.isProcedure) continue;
    if (input && !Object.hasOwn(parameters, input.name)) {
      if (input.isRequired) throw createStepFailure(`${routine.sql} needs the parameter "${input.name}".`);
      isByName = true;
      continue;
    }
    const value = input
      ? `$${values.push(encodeValue(parameters[input.name] ?? null, getValueCodec(type), input.name))}`
      : 'NULL';
    const namePrefix = isByName ? `${pg.escapeIdentifier(argument.name)} => ` : '';
    argumentsSql.push(
      `${mode === 'v' ? 'VARIADIC ' : ''}${namePrefix}${value}::${type.category === 'P' ? 'text' : type.sql}`,
    );
  }
  return {
    text: `${routine.isProcedure ? 'CALL' : 'SELECT * FROM'} ${routine.sql}(${argumentsSql.join(', ')})`,
    values,
  };
}
