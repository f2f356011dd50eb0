import { createStepFailure } from '../../base/errors.ts';
import { type NameCandidate, resolveName, listNameVariants } from '../names.ts';
import type { ProcedureDialect, Session } from '../multi-statement/dialect.ts';
import { parseQualifiedName, qualifyName, SYSTEM_SCHEMAS } from './catalog.ts';
import { type ParsedType, parseNativeType } from './types.ts';
import { encodeValue, buildImageLiteral, quoteIdentifier, buildTextLiteral } from './values.ts';

type Parameter = ParsedType & { readonly name: string; readonly mode: string };

interface Routine extends NameCandidate {
  readonly parameters: readonly Parameter[];
  /** Set for a function. */
  readonly result?: Parameter;
}

export const mysqlProcedures: ProcedureDialect = {
  async describe(session, requestedName) {
    const routine = await findRoutine(session, requestedName);
    if (!routine) return undefined;
    const { sql, name, parameters, result } = routine;
    return {
      sourceName: sql,
      name,
      // The catalog does not describe a procedure's result set.
      columns: result ? [{ name, isNullable: true, ...result.schemaColumn }] : [],
      key: [],
      isWritable: false,
      parameters: parameters
        .filter(({ mode }) => mode !== 'OUT')
        .map((parameter) => ({ name: parameter.name, isRequired: true })),
    };
  },

  async call(session, { sourceName }, parameterValues, sink, outputSink) {
    const routine = await findRoutine(session, sourceName);
    if (!routine) throw createStepFailure(`The procedure ${sourceName} does not exist.`);
    const argumentsSql: string[] = [];
    const outputs: string[] = [];
    for (const [index, parameter] of routine.parameters.entries()) {
      const { name, mode } = parameter;
      if (mode !== 'OUT' && !Object.hasOwn(parameterValues, name))
        throw createStepFailure(`${sourceName} needs the parameter "${name}".`);
      const value = mode === 'OUT' ? null : (parameterValues[name] ?? null);
      const sql = value === null ? 'NULL' : buildImageLiteral(encodeValue(value, parameter), parameter);
      argumentsSql.push(mode === 'IN' ? sql : `@kiwi_${index}`);
      if (mode === 'IN') continue;
      await session.query(`SET @kiwi_${index} = ${sql}`);
      outputs.push(`${buildOutputSql(`@kiwi_${index}`, parameter)} AS ${quoteIdentifier(name)}`);
    }
    const callSql = `${routine.sql}(${argumentsSql.join(', ')})`;
    await session.connection.send(
      routine.result ? `SELECT ${callSql} AS ${quoteIdentifier(routine.name)}` : `CALL ${callSql}`,
      sink,
    );
    if (outputSink && outputs.length > 0) await session.connection.send(`SELECT ${outputs.join(', ')}`, outputSink);
  },
};

/**
 * Returns the SQL that reads an output parameter. A user variable stores a date and time as text, so it is cast back.
 */
function buildOutputSql(variable: string, { schemaColumn }: Parameter): string {
  return schemaColumn.type === 'DateTime' ? `CAST(${variable} AS DATETIME(6))` : variable;
}

async function findRoutine(session: Session, requestedName: string): Promise<Routine | undefined> {
  const nameLiterals = [
    parseQualifiedName(requestedName)?.[1] ?? requestedName,
    ...listNameVariants(requestedName),
  ].map(buildTextLiteral);
  const rows = await session.queryRows(`SELECT ROUTINE_SCHEMA, ROUTINE_NAME, ROUTINE_SCHEMA = database(), ROUTINE_TYPE
    FROM information_schema.ROUTINES
    WHERE ROUTINE_SCHEMA NOT IN ${SYSTEM_SCHEMAS} AND CONVERT(ROUTINE_NAME USING utf8mb4) IN (${nameLiterals.join(', ')})`);
  const candidates = rows.map(([schema, name, isVisible, kind]) => {
    return {
      schema: schema!,
      name: name!,
      sql: qualifyName(schema!, name!),
      isVisible: isVisible === '1',
      kind: kind!,
    };
  });
  const routine = resolveName(candidates, requestedName, ({ kind, sql }) => `the ${kind.toLowerCase()} ${sql}`);
  if (!routine) return undefined;
  const parameterRows = await session.queryRows(`SELECT PARAMETER_NAME, PARAMETER_MODE, CAST(DTD_IDENTIFIER AS CHAR)
    FROM information_schema.PARAMETERS WHERE SPECIFIC_SCHEMA = ${buildTextLiteral(routine.schema)}
      AND SPECIFIC_NAME = ${buildTextLiteral(routine.name)} AND ROUTINE_TYPE = ${buildTextLiteral(routine.kind)} ORDER BY ORDINAL_POSITION`);
  const parameters = parameterRows.map(([name, mode, type]) => ({
    name: name ?? '',
    mode: mode ?? '',
    ...parseNativeType(type!),
  }));
  return {
    ...routine,
    parameters: parameters.filter(({ name }) => name),
    result: parameters.find(({ name }) => !name),
  };
}
