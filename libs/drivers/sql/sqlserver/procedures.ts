import { createStepFailure } from '../../base/errors.ts';
import { type NameCandidate, resolveName, listNameVariants } from '../names.ts';
import type { ResultSink } from '../multi-statement/connection.ts';
import type { ProcedureDialect, Session } from '../multi-statement/dialect.ts';
import { OBJECT_COLUMNS_SQL, buildNameCondition, qualifyName } from './catalog.ts';
import { NATIVE_TYPE_SQL, type ParsedType, parseNativeType } from './types.ts';
import { encodeValue, buildImageSql, buildImageLiteral } from './values.ts';

type Parameter = ParsedType & { readonly name: string; readonly isOutput: boolean };

interface Procedure extends NameCandidate {
  readonly id: number;
  readonly parameters: readonly Parameter[];
}

/** The name of every column in the result set that contains the OUTPUT parameters. */
const OUTPUT_COLUMN = 'kiwi_out';
/** A variable cannot have a legacy large object type. */
const LEGACY_TYPE_REPLACEMENTS: Record<string, string> = {
  text: 'varchar(max)',
  ntext: 'nvarchar(max)',
  image: 'varbinary(max)',
};

export const sqlServerProcedures: ProcedureDialect = {
  async describe(session, requestedName) {
    const procedure = await findProcedure(session, requestedName);
    if (!procedure) return undefined;
    // If the server cannot determine the columns, as with dynamic SQL, it returns an error row whose name is NULL.
    const resultColumns = await session.queryRows(`SELECT name, system_type_name
      FROM sys.dm_exec_describe_first_result_set_for_object(${procedure.id}, 0) WHERE name IS NOT NULL ORDER BY column_ordinal`);
    return {
      sourceName: procedure.sql,
      name: procedure.name,
      columns: resultColumns.map(([name, type]) => ({
        name: name!,
        isNullable: true,
        ...parseNativeType(type ?? '').schemaColumn,
      })),
      key: [],
      isWritable: false,
      // The catalog does not record which parameters have a default.
      parameters: procedure.parameters.map(({ name }) => ({ name, isRequired: false })),
    };
  },

  async call(session, { sourceName }, parameterValues, sink, outputSink) {
    const procedure = await findProcedure(session, sourceName);
    if (!procedure) throw createStepFailure(`The procedure ${sourceName} does not exist.`);
    const passedParameters = procedure.parameters.filter(
      ({ name, isOutput }) => isOutput || Object.hasOwn(parameterValues, name),
    );
    const variables = passedParameters.map((parameter, index) => {
      const { name, schemaColumn } = parameter;
      const value = Object.hasOwn(parameterValues, name) ? (parameterValues[name] ?? null) : null;
      const sql = value === null ? 'NULL' : buildImageLiteral(encodeValue(value, parameter), parameter);
      return `DECLARE @kiwi_${index} ${LEGACY_TYPE_REPLACEMENTS[schemaColumn.nativeType!] ?? schemaColumn.nativeType} = ${sql}`;
    });
    const argumentsSql = passedParameters.map(
      ({ name, isOutput }, index) => `@${name} = @kiwi_${index}${isOutput ? ' OUTPUT' : ''}`,
    );
    const outputs = passedParameters.filter(({ isOutput }) => isOutput);
    const images = outputs.map(
      (parameter) => `${buildImageSql(`@kiwi_${passedParameters.indexOf(parameter)}`, parameter)} AS ${OUTPUT_COLUMN}`,
    );
    const batch = [
      // SQL Server has no read-only transactions, so a query's call runs in a transaction that the connection reset
      // rolls back.
      ...(outputSink ? [] : ['SET IMPLICIT_TRANSACTIONS ON', 'BEGIN TRANSACTION']),
      ...variables,
      `EXEC ${procedure.sql} ${argumentsSql.join(', ')}`,
      ...(outputSink && outputs.length > 0 ? [`SELECT ${images.join(', ')}`] : []),
    ];
    await session.connection.send(batch.join('; '), outputSink ? createSplittingSink(sink, outputSink, outputs) : sink);
  },
};

/**
 * Returns a sink that routes the OUTPUT parameters to `outputSink`. They are the batch's last result set, because
 * variables do not outlive their batch.
 */
function createSplittingSink(
  resultSink: ResultSink,
  outputSink: ResultSink,
  outputs: readonly Parameter[],
): ResultSink {
  let currentSink = resultSink;
  return {
    onColumns(columns) {
      currentSink = columns[0]?.name === OUTPUT_COLUMN ? outputSink : resultSink;
      currentSink.onColumns(currentSink === outputSink ? outputs : columns);
    },
    onRow: (row) => currentSink.onRow(row),
  };
}

async function findProcedure(session: Session, requestedName: string): Promise<Procedure | undefined> {
  const rows = await session.queryRows(
    `SELECT ${OBJECT_COLUMNS_SQL} FROM sys.procedures o WHERE ${buildNameCondition(listNameVariants(requestedName))}`,
  );
  const candidates = rows.map(([id, schema, name, isVisible]) => {
    return {
      id: Number(id),
      schema: schema!,
      name: name!,
      sql: qualifyName(schema!, name!),
      isVisible: isVisible === '1',
    };
  });
  const procedure = resolveName(candidates, requestedName, ({ sql }) => sql);
  if (!procedure) return undefined;
  const parameterRows =
    await session.queryRows(`SELECT item.name, ${NATIVE_TYPE_SQL}, item.is_output FROM sys.parameters item
    WHERE item.object_id = ${procedure.id} AND item.is_readonly = 0 AND item.is_cursor_ref = 0 ORDER BY item.parameter_id`);
  const parameters = parameterRows.map(([name, type, isOutput]) => ({
    name: name!.slice(1),
    isOutput: isOutput === '1',
    ...parseNativeType(type ?? ''),
  }));
  return { ...procedure, parameters };
}
