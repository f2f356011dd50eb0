import pg from 'pg';
import { isJsonNumber, type Json, type JsonObject } from '#json';
import { requireParameters, type UserCommand } from '../../base/commands.ts';
import { createStepFailure, SourceError } from '../../base/errors.ts';
import { runDetectingReadOnly } from '../read-only.ts';
import { formatStatement } from '../statement-builder.ts';
import type { EncodedRows, ReceiptContent } from '../receipt-content.ts';
import { createNamedStatement, type Result, type Statement } from './batch.ts';
import { HAS_EXACT_TEXT_SQL, SET_EXACT_TEXT_SQL } from './images.ts';
import { expandArrayParameters } from './in-lists.ts';
import { maskSql, splitStatements, type UserStatement } from './lexer.ts';
import { buildCallStatement, hasOutParameters, resolveRoutine } from './routines.ts';
import type { PostgresSession } from './session.ts';
import { getValueCodec, type PostgresType, buildTypeSql } from './types.ts';
import { encodeValue } from './values.ts';
import { countWrites } from './write-count.ts';

const { BOOL, INT4, INT8, NUMERIC, TEXT } = pg.types.builtins;
const SELECT_TYPES = createNamedStatement(`SELECT id, ${buildTypeSql('id')} FROM unnest($1::oid[]) id`);
const BACKSLASH_ESCAPES = createNamedStatement(`SELECT current_setting('standard_conforming_strings') = 'off'`);
const SET_EXACT_TEXT_IF_NEEDED = createNamedStatement(
  `SELECT CASE WHEN NOT (${HAS_EXACT_TEXT_SQL}) THEN ${SET_EXACT_TEXT_SQL} END`,
);
const ENDS_TRANSACTION =
  /^(?:begin|start|commit|end|abort|rollback(?! (?:work |transaction )?to\b)|prepare transaction)\b/;
const SESSION_STATE_STATEMENT = /^(?:prepare|deallocate|listen|unlisten)\b/;
const CHANGED_ROWS = /^(?:INSERT \d+|UPDATE|DELETE|MERGE) (\d+)$/;
const INDETERMINATE_TYPE = '42P18';
/** undefined_function, datatype_mismatch and cannot_coerce. */
const TYPE_MISMATCHES = ['42883', '42804', '42846'];

/** Removes the session state, other than settings, that user SQL can leave after its transaction. */
export const SESSION_CLEANUP_SQL = [
  'CLOSE ALL',
  'DISCARD TEMP',
  'DISCARD SEQUENCES',
  'SELECT pg_advisory_unlock_all()',
];

/** Runs user-written SQL and procedures, and resets the settings that they change. */
export class PostgresUserSqlRunner {
  /** `types` is shared by all connections to the database. */
  constructor(
    private readonly session: PostgresSession,
    private readonly types: Map<number, PostgresType>,
  ) {}

  async run(command: UserCommand): Promise<ReceiptContent> {
    const content =
      command.kind === 'sql'
        ? await runDetectingReadOnly(
            command,
            (isAfterSql) => countWrites(this.session, isAfterSql),
            () => this.runText(command.text, command.parameters),
          )
        : await this.callRoutine(command);
    // Deferred triggers still run under the user's settings.
    this.session.queue('SET CONSTRAINTS ALL IMMEDIATE', 'RESET SESSION AUTHORIZATION', 'RESET ROLE');
    this.session.resetSettings();
    return content;
  }

  /**
   * Runs the statements of `text`. `rowCount` is the total of changed rows or, if no statement is DML, the number of
   * returned rows. `rows` is the last result set.
   */
  private async runText(text: string, inputParameters: JsonObject): Promise<ReceiptContent> {
    if (text.includes('\0')) throw createStepFailure('The SQL contains a NUL character.');
    const backslashEscapes = text.includes('\\') && (await this.session.queryValue(BACKSLASH_ESCAPES)) === 't';
    const { sql, parameters } = expandArrayParameters(text, inputParameters, backslashEscapes);
    const statements = splitStatements(sql, backslashEscapes);
    if (statements.length === 0) throw createStepFailure('The SQL contains no statement.');
    for (const statement of statements) assertValidStatement(statement, parameters);
    let lastResult: EncodedRows & { returnedRowCount: number } = {
      columns: [],
      codecs: [],
      rows: [],
      returnedRowCount: 0,
    };
    let changedRowCount: number | undefined;
    let isRowCountUnknown = false;
    for (const statement of statements) {
      const { tag, ...result } = await this.runStatement(statement, parameters);
      const count = CHANGED_ROWS.exec(tag)?.[1];
      if (count !== undefined) changedRowCount = (changedRowCount ?? 0) + Number(count);
      isRowCountUnknown ||= !/\d$|^SET$/.test(tag);
      if (result.columns.length > 0 || result.returnedRowCount > 0) lastResult = result;
    }
    const { returnedRowCount, ...rows } = lastResult;
    return {
      ...rows,
      rowCount: changedRowCount ?? returnedRowCount,
      isRowCountUnknown,
      truncated: returnedRowCount > rows.rows.length,
    };
  }

  private async callRoutine({ procedure, parameters }: UserCommand & { kind: 'call' }): Promise<ReceiptContent> {
    const routine = await resolveRoutine(this.session, procedure);
    const callStatement = buildCallStatement(routine, parameters);
    const description = await this.session.query({ text: callStatement.text, describeOnly: true });
    const { columns, codecs, rows, returnedRowCount } = await this.execute(callStatement, description);
    const out: EncodedRows = hasOutParameters(routine)
      ? { columns, codecs, rows }
      : { columns: [], codecs: [], rows: [] };
    const hasRows = !routine.isProcedure && routine.returnType.builtIn !== 'void';
    if (!hasRows) return { columns: [], codecs: [], rows: [], rowCount: 0, out };
    return { columns, codecs, rows, rowCount: returnedRowCount, out };
  }

  private async runStatement(
    statement: UserStatement,
    parameters: JsonObject,
  ): ReturnType<PostgresUserSqlRunner['execute']> {
    // Each occurrence of a name is a separate parameter, so that each can have the type that its context requires.
    const text = formatStatement(statement, (_name, index) => `$${index + 1}`);
    const { parameterNames } = statement;
    const parameterValues = parameterNames.map((name) => parameters[name] ?? null);
    const description = await this.describeStatement(text, parameterValues.map(getLiteralTypeOid));
    const { parameterTypes } = description;
    const types = await this.loadTypes(parameterTypes);
    const values = types.map((type, index) =>
      encodeValue(parameterValues[index] ?? null, getValueCodec(type), `@${parameterNames[index]}`),
    );
    return this.execute({ text, values, types: parameterTypes }, description);
  }

  /**
   * Describes `text`, typing its parameters as literals would be typed. After a type mismatch, the server infers the
   * types instead.
   */
  private async describeStatement(text: string, literalTypes: readonly number[]): Promise<Result> {
    if (literalTypes.length === 0) return this.session.query({ text, describeOnly: true });
    let types = literalTypes;
    let areTypesInferred = false;
    this.session.queue('SAVEPOINT kiwi_describe');
    for (;;) {
      try {
        const description = await this.session.query({ text, types, describeOnly: true });
        this.session.queue('RELEASE kiwi_describe');
        return description;
      } catch (error) {
        if (!(error instanceof SourceError)) throw error;
        const index = error.code === INDETERMINATE_TYPE ? Number(/\$(\d+)/.exec(error.message)?.[1]) - 1 : -1;
        if (types[index] === 0) types = types.with(index, literalTypes[index] || TEXT);
        else if (!areTypesInferred && TYPE_MISMATCHES.includes(error.code ?? ''))
          [types, areTypesInferred] = [types.map(() => 0), true];
        else throw error;
        await this.session.rollBackTo('kiwi_describe');
      }
    }
  }

  private async execute(
    statement: Statement,
    { fields }: Result,
  ): Promise<EncodedRows & Pick<Result, 'returnedRowCount' | 'tag'>> {
    const types = await this.loadTypes(fields.map(({ dataTypeID }) => dataTypeID));
    // The server formats a result under the statement's settings, so they are changed only if the result has a date,
    // timestamp or float.
    const needsExactText = types.some(({ builtIn, element }) =>
      /^(?:date$|timestamp|float)/.test(element ?? builtIn ?? ''),
    );
    if (needsExactText) this.session.queue(SET_EXACT_TEXT_IF_NEEDED);
    const { rows, returnedRowCount, tag } = await this.session.query(statement);
    return { columns: fields.map(({ name }) => name), codecs: types.map(getValueCodec), rows, returnedRowCount, tag };
  }

  private async loadTypes(oids: readonly number[]): Promise<PostgresType[]> {
    const missingOids = oids.filter((oid) => !this.types.has(oid));
    if (missingOids.length > 0) {
      const { rows } = await this.session.query({ ...SELECT_TYPES, values: [`{${missingOids.join()}}`] });
      for (const [oid, type] of rows) this.types.set(Number(oid), JSON.parse(type ?? '') as PostgresType);
    }
    return oids.map((oid) => this.types.get(oid) as PostgresType);
  }
}

/**
 * Returns why `sql` cannot run in a step, if it cannot. SQL with a backslash is validated only at execution, because
 * its tokenization depends on `standard_conforming_strings`.
 */
export function validateSql(sql: string): string | undefined {
  return sql.includes('\\') ? undefined : splitStatements(sql).map(validateStatement).find(Boolean);
}

function validateStatement({
  leadingTokens,
  hasPositionalParameter,
  dollarQuotedText = '',
}: UserStatement): string | undefined {
  const leadingText = leadingTokens.join(' ');
  const keyword = leadingTokens[0]?.toUpperCase();
  if (ENDS_TRANSACTION.test(leadingText)) return `A step is one transaction, so its SQL cannot contain ${keyword}.`;
  if (SESSION_STATE_STATEMENT.test(leadingText))
    return `Steps share connections, so their SQL cannot contain ${keyword}.`;
  if (keyword === 'COPY') return 'A step has no stream to copy from or to, so its SQL cannot contain COPY.';
  // Inside a DO block, PostgreSQL would parse `@name` as the absolute value of a column or variable.
  const unboundName = keyword === 'DO' && /(?<![<@^])@[a-z_]\w*/i.exec(maskSql(dollarQuotedText, false))?.[0];
  if (unboundName) return `A DO block takes no parameters, so ${unboundName} would not be bound. Call a procedure.`;
  return hasPositionalParameter && leadingTokens[0] !== 'create'
    ? 'Parameters are written as @name, not as $1.'
    : undefined;
}

function assertValidStatement(statement: UserStatement, parameters: JsonObject): void {
  const errorMessage = validateStatement(statement);
  if (errorMessage) throw createStepFailure(errorMessage);
  requireParameters(statement.parameterNames, parameters);
}

/**
 * Returns the OID of the type that `value` would have as a literal. 0 lets the server infer the type, as for a quoted
 * literal.
 */
function getLiteralTypeOid(value: Json): number {
  if (typeof value === 'boolean') return BOOL;
  if (!isJsonNumber(value)) return 0;
  if (!/^-?\d+$/.test(String(value))) return NUMERIC;
  const integer = BigInt(String(value));
  return BigInt.asIntN(32, integer) === integer ? INT4 : BigInt.asIntN(64, integer) === integer ? INT8 : NUMERIC;
}
