import type { Socket } from 'node:net';
import { PreparedStatements } from './prepared-statements.ts';
import { Settings } from './settings.ts';
import type { Statement } from './statement.ts';
import { encodeMessage, encodeFatalError, MessageReader, ProtocolError, getMessageType } from './wire.ts';

/**
 * Messages that the backend can process without further input: they end with Query, Sync, Flush, CopyDone or CopyFail.
 */
export interface Request {
  messages: Buffer[];
  statements: Statement[];
}

const PROTOCOL_3 = 196608;
const ENCRYPTION_REQUESTS = [80877103, 80877104];
const COPY_IN_RESPONSE = encodeMessage('G', '\0\0\0');

/**
 * One client connection. Performs the handshake, groups messages into requests, and stores the client's session state.
 */
export class Client {
  readonly preparedStatements = new PreparedStatements();
  readonly channels = new Set<string>();
  settings = new Settings({});
  /** Set when another client has deallocated every prepared statement in the backend. */
  needsReprepare = false;

  private readonly reader = new MessageReader();
  private isHandshakeComplete = false;
  private request: Request = { messages: [], statements: [] };
  private isCopying = false;

  constructor(
    private readonly socket: Socket,
    private readonly startupResponse: Buffer,
  ) {}

  receive(chunk: Buffer): void {
    this.reader.push(chunk);
    this.disconnectOnProtocolError(() => {
      for (let packet; !this.isHandshakeComplete && (packet = this.reader.readMessage(0));)
        this.handleStartupPacket(packet);
    });
  }

  /** Removes and returns the next request, or returns undefined until a complete request has arrived. */
  takeRequest(): Request | undefined {
    return this.disconnectOnProtocolError(() => {
      for (let message; this.isHandshakeComplete && this.socket.writable && (message = this.reader.readMessage());) {
        if (!this.appendMessage(message)) continue;
        const completeRequest = this.request;
        this.request = { messages: [], statements: [] };
        return completeRequest;
      }
      return undefined;
    });
  }

  send(messages: Buffer[]): void {
    if (this.socket.writable) this.socket.write(Buffer.concat(messages));
  }

  disconnect(code: string, reason: string): void {
    this.send([encodeFatalError(code, reason)]);
    this.socket.destroySoon();
  }

  private handleStartupPacket(packet: Buffer): void {
    const version = packet.length >= 8 ? packet.readInt32BE(4) : 0;
    if (ENCRYPTION_REQUESTS.includes(version)) return this.send([Buffer.from('N')]);
    if (version !== PROTOCOL_3) throw new ProtocolError('Only protocol 3.0 is supported, without cancel requests.');

    const pairs = packet.toString('utf8', 8).matchAll(/([^\0]+)\0([^\0]*)\0/g);
    const {
      user,
      database = user,
      client_encoding: _,
      ...parameters
    } = Object.fromEntries([...pairs].map(([, name, value]) => [name!, value!]));
    if (user !== 'postgres') return this.disconnect('28000', `role "${user}" cannot log in`);
    if (database !== 'postgres') return this.disconnect('3D000', `database "${database}" does not exist`);
    this.settings = new Settings(parameters);
    this.isHandshakeComplete = true;
    this.send([this.startupResponse]);
  }

  /** Appends a message to the current request and returns whether the request is complete. */
  private appendMessage(clientMessage: Buffer): boolean {
    const type = getMessageType(clientMessage);
    if (type === 'X') {
      this.socket.destroySoon();
      return false;
    }
    // PostgreSQL treats any other message as fatal.
    if (!(this.isCopying ? 'dcfHS' : 'QPBDECHSdcf').includes(type))
      throw new ProtocolError(`Unexpected message "${type}".`);

    const isRedundantFlush = type === 'H' && this.request.messages.length === 0;
    if (isRedundantFlush || (!this.isCopying && 'dcf'.includes(type))) return false;

    const { message, executedStatement } = this.preparedStatements.translate(clientMessage);
    this.request.messages.push(message);
    if (executedStatement) this.request.statements.push(executedStatement);
    if (type === 'Q' && executedStatement?.isCopyFromStdin) {
      // The backend cannot pause inside a statement, so the data is collected before the COPY starts.
      this.send([COPY_IN_RESPONSE]);
      this.isCopying = true;
    } else if (type === 'c' || type === 'f') {
      this.isCopying = false;
    }
    return !this.isCopying && 'QSHcf'.includes(type);
  }

  private disconnectOnProtocolError<T>(read: () => T): T | undefined {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      this.disconnect('08P01', error.message);
      return undefined;
    }
  }
}
