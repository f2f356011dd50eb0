import type { DuckDBConnection, DuckDBMaterializedResult, DuckDBPreparedStatement } from '@duckdb/node-api';
import { LRUCache } from 'lru-cache';

// DuckDB plans a prepared statement again for each set of parameter values. These statements have no parameters, and
// call a JavaScript function for their input texts instead.

const MAX_IDLE_SESSIONS = 32;
const MAX_CACHED_SQL_LENGTH = 32_000;
/** Stands for the id of the session that runs a statement. No other SQL contains this character. */
const SESSION_ID_PLACEHOLDER = '\0';

/** A connection that runs only one statement, which it prepares on first use. */
interface Session {
  readonly id: number;
  readonly connection: DuckDBConnection;
  statement?: DuckDBPreparedStatement;
}

/** Runs `operation`, and interrupts `connection` if the query is stopped. */
export type InterruptibleRunner = <T>(connection: DuckDBConnection, operation: () => Promise<T>) => Promise<T>;

/** Returns the SQL of a relation whose one row has the input at `index` in the column `input`. */
export function buildInputSql(index: number): string {
  // A constant argument would make DuckDB call the function once, while planning.
  return `(SELECT read_input(${SESSION_ID_PLACEHOLDER}, range) AS input FROM range(${index}, ${index + 1}))`;
}

/** Keeps recent statements prepared, because planning one takes several times as long as running it on few rows. */
export class PreparedStatementPool {
  /** By the statement's SQL. The entry of a session is deleted while it is in use. */
  private readonly idleSessions = new LRUCache<string, Session>({
    max: MAX_IDLE_SESSIONS,
    dispose(session, _, reason) {
      if (reason !== 'delete') closeSession(session);
    },
  });
  private readonly inputsBySessionId = new Map<number, readonly string[]>();
  private lastSessionId = 0;

  constructor(private readonly connect: () => Promise<DuckDBConnection>) {}

  /** Defines `read_input` for every connection of the instance that `connection` belongs to. */
  async registerInputFunction(connection: DuckDBConnection): Promise<void> {
    const { BIGINT, DuckDBScalarFunction, VARCHAR } = await import('@duckdb/node-api');
    const inputFunction = DuckDBScalarFunction.create({
      name: 'read_input',
      parameterTypes: [BIGINT, BIGINT],
      returnType: VARCHAR,
      mainFunction: (info, args, output) => {
        const rows = args.getRows();
        // Some plans of a correlated subquery would copy the input for each outer row.
        if (rows.length > 1) return info.setError('An input can be read for only one row.');
        for (const [sessionId, index] of rows) {
          const input = this.inputsBySessionId.get(Number(sessionId))?.[Number(index)];
          if (input === undefined) return info.setError('An input can be read only while its statement runs.');
          output.setItem(0, input);
        }
        output.flush();
      },
    });
    connection.registerScalarFunction(inputFunction);
  }

  /** Runs `sql`, which reads `inputs` through `buildInputSql` and no table or file. */
  async runStatement(
    sql: string,
    inputs: readonly string[],
    runInterruptible: InterruptibleRunner,
  ): Promise<DuckDBMaterializedResult> {
    const idleSession = this.idleSessions.get(sql);
    this.idleSessions.delete(sql);
    const session: Session = idleSession ?? { id: ++this.lastSessionId, connection: await this.connect() };
    const { id, connection } = session;
    let isReusable = false;
    try {
      const result = await runInterruptible(connection, async () => {
        session.statement ??= await connection.prepare(sql.replaceAll(SESSION_ID_PLACEHOLDER, String(id)));
        this.inputsBySessionId.set(id, inputs);
        return session.statement.run();
      });
      isReusable = sql.length <= MAX_CACHED_SQL_LENGTH;
      return result;
    } finally {
      this.inputsBySessionId.delete(id);
      if (isReusable) this.idleSessions.set(sql, session);
      else closeSession(session);
    }
  }

  closeIdleSessions(): void {
    while (this.idleSessions.size > 0) this.idleSessions.pop();
  }
}

function closeSession({ connection, statement }: Session): void {
  statement?.destroySync();
  connection.closeSync();
}
