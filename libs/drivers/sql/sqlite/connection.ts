import type { ChildProcess } from 'node:child_process';
import { forkSiblingModule } from '#runtime/child-process';
import { STALLED_CLIENT_TIMEOUT_MS } from '../../base/deadline.ts';
import { SourceError } from '../../base/errors.ts';
import type { Connection, StatementResult, ResultColumn, ResultSink } from '../multi-statement/connection.ts';
import { toSourceError } from './errors.ts';
import type { ProcessResponse, ProcessRequest } from './connection-process.ts';
import { parseNativeType } from './values.ts';

/**
 * A connection to a SQLite file. It forwards each statement to a child process, which `connection-process.ts`
 * implements.
 */
export class SqliteConnection implements Connection {
  readonly version = 'SQLite';
  fatalError?: SourceError;
  private readonly child: ChildProcess;
  private readonly exitPromise: Promise<void>;
  private pendingRequest?: { resolve: (response: ProcessResponse) => void; reject: (error: SourceError) => void };

  constructor(path: string) {
    ({ child: this.child, exited: this.exitPromise } = forkSiblingModule(import.meta.url, 'connection-process', [
      path,
      String(STALLED_CLIENT_TIMEOUT_MS),
    ]));
    const onProcessExit = (): void =>
      void this.end(new SourceError('disconnected', 'The process that had the database open has exited.'));
    this.child.on('message', (response: ProcessResponse) => this.pendingRequest?.resolve(response));
    this.child.on('exit', onProcessExit).on('error', onProcessExit);
  }

  async send(sql: string, sink: ResultSink): Promise<StatementResult> {
    for (
      let response = await this.sendRequest({ sql, needsImages: sink.needsImages });
      ;
      response = await this.sendRequest('more')
    ) {
      try {
        if (response.columns)
          sink.onColumns(
            response.columns.map(({ name, type }): ResultColumn => ({
              name,
              codec: parseNativeType(type ?? '').codec,
            })),
          );
        for (const row of response.rows ?? []) {
          const backpressure = sink.onRow(row);
          if (backpressure) await backpressure;
        }
      } catch (error) {
        // The statement is still open, so the connection cannot be reused.
        void this.end(error as SourceError);
        throw error;
      }
      if (!response.hasMore) return { affectedRowCount: response.affectedRowCount };
    }
  }

  async reset(): Promise<void> {
    await this.sendRequest('reset');
  }

  async end(reason: SourceError): Promise<void> {
    // Closing the database cleanly checkpoints its write-ahead log into the file.
    const resetPromise =
      !this.fatalError && !this.pendingRequest && this.child.connected && this.reset().catch(() => undefined);
    this.fatalError ??= reason;
    if (resetPromise) await resetPromise;
    this.pendingRequest?.reject(this.fatalError);
    if (this.child.kill('SIGKILL')) await this.exitPromise;
  }

  private async sendRequest(request: ProcessRequest): Promise<ProcessResponse> {
    if (this.fatalError) throw this.fatalError;
    const response = await new Promise<ProcessResponse>((resolve, reject) => {
      this.pendingRequest = { resolve, reject };
      this.child.send(request);
    }).finally(() => (this.pendingRequest = undefined));
    if (response.error) throw toSourceError(response.error);
    return response;
  }
}
