import type { Socket } from 'node:net';
import { escapeIdentifier } from 'pg';
import { StatementError, type Backend } from './backend.ts';
import { Client, type Request } from './client.ts';
import { RESET_SETTINGS_SQL } from './settings.ts';
import type { Statement } from './statement.ts';
import { getMessageBody, encodeMessage, readString, getMessageType } from './wire.ts';

/** A client's exclusive use of the backend, from its first request until no transaction is open. */
interface BackendLease {
  client: Client;
  statements: Statement[];
  notifications: Buffer[];
  isRolledBack: boolean;
  hasDeallocatedAll: boolean;
}

type MaintenanceTask = (backend: Backend) => void;

// Sync alone would commit a partially sent pipeline, so an Execute that always fails precedes it.
const ABORT_MESSAGES = [
  encodeMessage('E', 'kiwi:no such portal\0\0\0\0\0'),
  encodeMessage('S'),
  encodeMessage('Q', 'ROLLBACK\0'),
];

/** Multiplexes clients onto the single backend, one transaction at a time, in request order. */
export class Bridge {
  private readonly clients = new Set<Client>();
  private readonly waitingClients = new Set<Client>();
  private readonly maintenanceTasks = new Set<MaintenanceTask>();
  private lease?: BackendLease;
  /** The SQL that produced the backend's current settings, if known. */
  private appliedSettingsSql?: string;
  private isServeScheduled = false;

  constructor(private readonly backend: Backend) {}

  accept(socket: Socket): void {
    const client = new Client(socket, this.backend.startupResponse);
    this.clients.add(client);
    socket.on('data', (chunk: Buffer) => {
      client.receive(chunk);
      this.waitingClients.add(client);
      this.scheduleServe();
    });
    socket.on('error', () => socket.destroy()).on('close', () => this.onDisconnect(client));
  }

  /** Runs `task` as soon as no transaction is open. */
  scheduleMaintenance(task: MaintenanceTask): void {
    this.maintenanceTasks.add(task);
    this.scheduleServe();
  }

  close(): void {
    if (this.lease) this.backend.processMessages(ABORT_MESSAGES);
    this.lease = undefined;
    for (const client of this.clients) client.disconnect('57P01', 'the embedded database is shutting down');
    this.clients.clear();
    this.waitingClients.clear();
    this.maintenanceTasks.clear();
  }

  private onDisconnect(client: Client): void {
    if (!this.clients.delete(client)) return;
    this.waitingClients.delete(client);
    if (this.lease?.client === client) {
      this.backend.processMessages(ABORT_MESSAGES);
      this.releaseLease({ ...this.lease, isRolledBack: true });
    }
    this.scheduleMaintenance((backend) => {
      backend.processMessages(client.preparedStatements.releaseAll());
      if (client.channels.size > 0) this.syncListenChannels();
    });
  }

  private scheduleServe(): void {
    if (this.isServeScheduled) return;
    this.isServeScheduled = true;
    setImmediate(() => {
      this.isServeScheduled = false;
      this.serveWaitingClients();
    });
  }

  /** Serves at most one transaction per waiting client, so that a long pipeline cannot starve other clients. */
  private serveWaitingClients(): void {
    if (this.lease) this.serveClient(this.lease.client);
    if (!this.lease) this.runMaintenanceTasks();
    for (const client of Array.from(this.waitingClients)) {
      if (this.lease) return;
      this.serveClient(client);
    }
    if (!this.lease && this.waitingClients.size > 0) this.scheduleServe();
  }

  private serveClient(client: Client): void {
    this.waitingClients.delete(client);
    for (let request; (request = client.takeRequest());) {
      this.lease ??= this.acquireLease(client);
      if (!this.lease) return;
      this.executeRequest(request, this.lease);
      if (!this.lease) return void this.waitingClients.add(client);
    }
  }

  private acquireLease(client: Client): BackendLease | undefined {
    try {
      this.applySettings(client.settings.sql);
    } catch (error) {
      if (!(error instanceof StatementError)) throw error;
      client.disconnect('22023', error.message);
      return undefined;
    }
    if (client.needsReprepare) this.backend.processMessages(client.preparedStatements.buildRestoreMessages());
    client.needsReprepare = false;
    return { client, statements: [], notifications: [], isRolledBack: false, hasDeallocatedAll: false };
  }

  private executeRequest(request: Request, lease: BackendLease): void {
    for (const statement of request.statements) lease.statements.push(statement);
    const replies = this.backend.processMessages(request.messages).filter((reply) => {
      const type = getMessageType(reply);
      if (type === 'A') lease.notifications.push(reply);
      if (type === 'E') lease.isRolledBack = true;
      if (type === 'C') {
        const [tag] = readString(getMessageBody(reply));
        lease.isRolledBack = tag === 'ROLLBACK';
        lease.hasDeallocatedAll ||= tag === 'DISCARD ALL' || tag === 'DEALLOCATE ALL';
      }
      // Notifications are delivered when the lease ends, and `Client` has already sent the CopyInResponse.
      return type !== 'A' && type !== 'G';
    });
    lease.client.send(replies);
    const lastReply = replies.at(-1);
    if (lastReply && getMessageType(lastReply) === 'Z' && getMessageType(getMessageBody(lastReply)) === 'I')
      this.releaseLease(lease);
  }

  private releaseLease({ client, statements, notifications, isRolledBack, hasDeallocatedAll }: BackendLease): void {
    this.lease = undefined;
    if (statements.some((statement) => statement.changesSettings)) {
      client.settings.capture(
        this.backend,
        statements.flatMap((statement) => statement.customSettings),
      );
      this.appliedSettingsSql = undefined;
    }
    if (hasDeallocatedAll) {
      client.preparedStatements.releaseAll();
      for (const otherClient of this.clients) otherClient.needsReprepare = true;
    }

    const channelChanges = statements.flatMap((statement) => statement.channelChanges);
    for (const { isListen, channel } of isRolledBack ? [] : channelChanges) {
      if (channel === undefined) client.channels.clear();
      else if (isListen) client.channels.add(channel);
      else client.channels.delete(channel);
    }
    if (channelChanges.length > 0 || hasDeallocatedAll) this.syncListenChannels();
    for (const notification of notifications) {
      const [channel] = readString(getMessageBody(notification), 4);
      for (const listener of this.clients) if (listener.channels.has(channel)) listener.send([notification]);
    }
  }

  private runMaintenanceTasks(): void {
    for (const task of this.maintenanceTasks) {
      this.maintenanceTasks.delete(task);
      try {
        this.applySettings(RESET_SETTINGS_SQL);
        task(this.backend);
      } catch (error) {
        if (!(error instanceof StatementError)) throw error;
        console.error(`The embedded database's maintenance failed: ${error.message}`);
      }
    }
  }

  private applySettings(sql: string): void {
    if (this.appliedSettingsSql === sql) return;
    this.backend.query(sql);
    this.appliedSettingsSql = sql;
  }

  private syncListenChannels(): void {
    const channels = new Set([...this.clients].flatMap((client) => [...client.channels]));
    this.backend.query(['UNLISTEN *', ...[...channels].map((name) => `LISTEN ${escapeIdentifier(name)}`)].join(';'));
  }
}
