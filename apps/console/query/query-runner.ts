import type { JsonObject, QueryResult } from '#client';
import { api, signOutIfRevoked } from '../shell/session.ts';
import { Store } from '../ui/store.ts';

export interface Statement {
  readonly sql: string;
  readonly parameters: JsonObject;
}

export interface Result extends QueryResult {
  readonly isTruncated: boolean;
}

/** A run is pending while it has neither `result` nor `error`. */
export interface QueryRun {
  readonly statement: Statement;
  readonly result?: Result;
  readonly error?: Error;
}

/** The number of rows that a run fetches unless more are requested. Parsing them blocks the tab. */
const DEFAULT_MAX_ROWS = 1000;

/** Holds the latest run of an editor. Starting a run stops the previous one. */
export class QueryRunner extends Store<QueryRun | undefined> {
  private abortController?: AbortController;

  constructor() {
    super(undefined);
  }

  get isPending(): boolean {
    const run = this.get();
    return run !== undefined && !run.result && !run.error;
  }

  async start(statement: Statement, maxRows = DEFAULT_MAX_ROWS): Promise<void> {
    this.stop();
    const run = { statement };
    const { signal } = (this.abortController = new AbortController());
    this.set(run);
    const outcome = await api.query(statement.sql, statement.parameters, { maxRows: maxRows + 1, signal }).then(
      (result) => ({
        result: { ...result, rows: result.rows.slice(0, maxRows), isTruncated: result.rows.length > maxRows },
      }),
      (error: Error) => {
        signOutIfRevoked(error);
        return { error };
      },
    );
    if (this.get() === run) this.set({ statement, ...outcome });
  }

  stop(): void {
    this.abortController?.abort(new Error('The query was stopped.'));
  }

  /** Discards the run, unless it is pending. */
  clearOutcome(): void {
    if (!this.isPending) this.set(undefined);
  }
}
