import type { PublicConfig, SourceConfig, SourceLimits } from '#connector';
import { readCatalog } from '../base/read-errors.ts';
import { DocumentWriter } from './document-writer.ts';
import type { ConnectionUsageTracker } from './connection-usage-tracker.ts';
import { awaitRead } from './scan.ts';
import type { Store } from './store.ts';

interface Server {
  readonly maskedConnectionString: string;
  readonly location: string;
  readonly usageTracker: ConnectionUsageTracker;
}

/** The base class of connectors for document stores with persistent connections. */
export abstract class ServerConnector<S extends Server> {
  readonly publicConfig: PublicConfig;
  readonly location: string;
  readonly writer: DocumentWriter;
  private readonly name: string;

  constructor(
    { name, options }: SourceConfig,
    { maxUndoRows }: SourceLimits,
    protected readonly server: S,
    store: Store,
  ) {
    this.name = name;
    this.publicConfig = { connectionStringTemplate: server.maskedConnectionString, options };
    this.location = server.location;
    this.writer = new DocumentWriter(store, maxUndoRows, server.usageTracker);
  }

  close(): Promise<void> {
    return this.server.usageTracker.close();
  }

  protected trackRead(read: Promise<void>, signal: AbortSignal): Promise<void> {
    return this.server.usageTracker.trackOperation(awaitRead(this.name, read, signal));
  }

  protected readCatalog<T>(read: (deadline: number) => Promise<T>): Promise<T> {
    return this.server.usageTracker.trackOperation(readCatalog(this.name, read));
  }
}
