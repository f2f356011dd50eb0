import { createHash } from 'node:crypto';
import type { Connection, FieldDef, Submittable } from 'pg';
import { MAX_OUTPUT_ROWS } from '../../base/limits.ts';
import type { RowImage } from '../receipt-content.ts';

export interface Statement {
  readonly text: string;
  readonly values?: readonly (string | null)[];
  /** A named statement stays prepared on its connection. */
  readonly name?: string;
  /** The OIDs of the parameter types. 0 lets the server infer a type. */
  readonly types?: readonly number[];
  /** Whether to describe the parameters and columns instead of executing the statement. */
  readonly describeOnly?: boolean;
  /** Whether the statement, when queued right after BEGIN, must run before any query takes the transaction's snapshot. */
  readonly precedesSnapshot?: boolean;
  /** A statement to run each time this statement is prepared, under the locks that preparing acquired. */
  readonly onPrepare?: Statement;
  /** Receives each row. The rows are then not collected in the result. */
  readonly onRow?: (fields: RowImage) => void;
  /** Receives each row of COPY TO STDOUT. `row` is valid only during the call. */
  readonly onCopyData?: (row: Buffer) => void;
  /** Receives the statement's result, which is valid only if the whole batch succeeds. */
  readonly onResult?: (result: Result) => void;
}

export interface Result {
  /** The returned rows, limited to the first `MAX_OUTPUT_ROWS`. */
  rows: RowImage[];
  returnedRowCount: number;
  /** The command tag, such as `UPDATE 3`. */
  tag: string;
  fields: FieldDef[];
  parameterTypes: number[];
}

/** Methods that `pg` has on its connection and omits from its types. */
interface ProtocolConnection {
  parse(message: { text: string; name?: string; types?: readonly number[] }): void;
  bind(message: { statement?: string; values?: Statement['values'] }): void;
  describe(message: { type: 'S' }): void;
  close(message: { type: 'S'; name: string }): void;
  execute(): void;
  sync(): void;
}

const MAX_PREPARED_STATEMENTS = 100;

/**
 * Returns a statement that stays prepared. Its name is a hash of `text` and `version`, so clients that share a backend
 * cannot use one name for different statements.
 */
export function createNamedStatement(text: string, version = ''): Statement {
  return { text, name: `kiwi_${createHash('sha256').update(text).update(version).digest('base64url')}` };
}

/**
 * Sends statements in one write and one round trip, and resolves with the result of the last statement. Outside a
 * transaction block, the statements commit together.
 */
export class StatementBatch implements Submittable {
  private lastResult?: Result;
  private currentResult = createEmptyResult();
  private readonly sentStatements: Statement[] = [];
  private completedCount = 0;
  private connection?: Connection;
  /**
   * Created only when needed: V8 allocates a closure in a field initializer in the old generation, where it would keep
   * the batch from being collected.
   */
  private onParameters?: (message: { dataTypeIDs: number[] }) => void;

  /**
   * `preparedNames` holds the connection's prepared statements, least recently used first. It is undefined behind a
   * pooler, where every statement is sent unnamed so that none outlives the batch.
   */
  constructor(
    private readonly statements: readonly Statement[],
    private readonly preparedNames: Set<string> | undefined,
    private readonly resolve: (result: Result) => void,
    private readonly reject: (error: unknown) => void,
  ) {}

  submit(connection: Connection): void {
    this.connection = connection;
    const protocol = connection as unknown as ProtocolConnection;
    connection.stream.cork();
    while (this.preparedNames && this.preparedNames.size > MAX_PREPARED_STATEMENTS) {
      const name = this.preparedNames.values().next().value!;
      protocol.close({ type: 'S', name });
      this.preparedNames.delete(name);
    }
    for (const statement of this.statements) this.sendStatement(protocol, statement);
    protocol.sync();
    connection.stream.uncork();
  }

  private sendStatement(protocol: ProtocolConnection, statement: Statement): void {
    const { text, types, values } = statement;
    const name = this.preparedNames && statement.name;
    if (name !== undefined && this.preparedNames?.delete(name)) {
      this.preparedNames.add(name);
    } else {
      // The name may already be prepared after a failed batch, or on a backend that other clients share.
      if (name !== undefined) protocol.close({ type: 'S', name });
      protocol.parse({ text, name, types });
      if (statement.onPrepare) {
        this.sendStatement(protocol, statement.onPrepare);
        // `onPrepare` has replaced the unnamed statement. The locks of the first parse are still held.
        if (!this.preparedNames) protocol.parse({ text, types });
      }
    }
    this.sentStatements.push(statement);
    if (statement.describeOnly) {
      this.onParameters = ({ dataTypeIDs }) => (this.currentResult.parameterTypes = dataTypeIDs);
      this.connection?.once('parameterDescription', this.onParameters);
      protocol.describe({ type: 'S' });
    } else {
      protocol.bind({ statement: name, values });
      protocol.execute();
    }
  }

  handleRowDescription({ fields }: { fields: FieldDef[] }): void {
    this.currentResult.fields = fields;
  }

  handleDataRow({ fields }: { fields: RowImage }): void {
    const onRow = this.sentStatements[this.completedCount]?.onRow;
    this.currentResult.returnedRowCount++;
    if (onRow) onRow(fields);
    else if (this.currentResult.returnedRowCount <= MAX_OUTPUT_ROWS) this.currentResult.rows.push(fields);
  }

  handleCopyData({ chunk }: { chunk: Buffer }): void {
    this.sentStatements[this.completedCount]?.onCopyData?.(chunk);
  }

  handleCommandComplete({ text }: { text: string }): void {
    this.currentResult.tag = text;
    this.sentStatements[this.completedCount++]?.onResult?.(this.currentResult);
    this.lastResult = this.currentResult;
    this.currentResult = createEmptyResult();
  }

  handleEmptyQuery(): void {
    this.handleCommandComplete({ text: '' });
  }

  handleError(error: unknown): void {
    if (this.onParameters) this.connection?.off('parameterDescription', this.onParameters);
    this.reject(error);
  }

  /** `pg` calls this only if no statement failed. */
  handleReadyForQuery(): void {
    for (const { name } of this.sentStatements) if (name !== undefined) this.preparedNames?.add(name);
    this.resolve(this.lastResult && !this.sentStatements.at(-1)?.describeOnly ? this.lastResult : this.currentResult);
  }
}

function createEmptyResult(): Result {
  return { rows: [], returnedRowCount: 0, tag: '', fields: [], parameterTypes: [] };
}
