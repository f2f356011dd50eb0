import { PGlite, protocol, type Extension } from '@electric-sql/pglite';
import { DurableFs } from './durable-fs.ts';
import { getMessageBody, encodeMessage, parseErrorMessage, MessageReader, getMessageType } from './wire.ts';

const SERVER_SETTINGS = {
  // The default, fdatasync, does nothing under Emscripten.
  wal_sync_method: 'fsync',
  shared_buffers: '16MB',
  maintenance_work_mem: '16MB',
  // ANALYZE blocks every client, and its duration grows with the sample: 300 rows for each unit of this setting.
  default_statistics_target: '10',
  // PostgreSQL can measure only part of the stack that it uses. Its depth check must fail before V8's stack overflows,
  // which would crash the backend.
  max_stack_depth: '256kB',
  min_wal_size: '32MB',
  max_wal_size: '64MB',
  // Errors are sent to the client. Logging them would expose users' data.
  log_min_messages: 'fatal',
  log_min_error_statement: 'panic',
};

/** The exit status with which PGlite signals that PostgreSQL raised a non-fatal error. */
const SQL_ERROR_EXIT_STATUS = 100;

const NO_COPY_DATA = encodeMessage('f', 'the embedded database takes COPY FROM STDIN only as a query by itself\0');

/**
 * Disables PostgreSQL's timers. They can fire only between statements, so they cannot interrupt a statement, and the
 * idle timeouts would terminate the session that all clients share.
 */
const noTimersExtension: Extension = {
  name: 'without-timers',
  setup: async (_database, options) => ({
    emscriptenOpts: {
      ...options,
      instantiateWasm(imports: { env: Record<string, unknown> }, onInstantiated: unknown): unknown {
        imports.env._setitimer_js = () => 0;
        return options.instantiateWasm(imports, onInstantiated);
      },
    },
  }),
};

export class StatementError extends Error {}

/**
 * The single PostgreSQL session. Runs PostgreSQL's main loop directly, because PGlite's loop continues after a PANIC or
 * a WebAssembly trap. Here both throw, which terminates the process.
 */
export class Backend {
  /** The messages that PostgreSQL sends in response to a startup packet. */
  readonly startupResponse: Buffer;
  private input: Buffer = Buffer.alloc(0);
  private readonly output = new MessageReader();

  static async open(dataDirectory: string): Promise<Backend> {
    const database = await PGlite.create({
      fs: new DurableFs(dataDirectory),
      extensions: { withoutTimers: noTimersExtension },
      startParams: [
        ...PGlite.defaultStartParams.filter((parameter) => parameter !== '-F'),
        ...Object.entries(SERVER_SETTINGS).flatMap(([name, value]) => ['-c', `${name}=${value}`]),
      ],
      onStderr: (line) => {
        console.error(line);
        return false;
      },
    });
    return new Backend(database);
  }

  private constructor(private readonly database: PGlite) {
    const startup = protocol.serialize.startup({ user: 'postgres', database: 'postgres' });
    this.startupResponse = Buffer.from(database.execProtocolRawSync(startup));
    const module = database.Module;
    module._pgl_set_rw_cbs(
      module.addFunction(
        (pointer: number, length) => this.readInput(module.HEAPU8.subarray(pointer, pointer + length)),
        'ipi',
      ),
      module.addFunction(
        (pointer: number, length) => this.writeOutput(module.HEAPU8.subarray(pointer, pointer + length)),
        'ipi',
      ),
    );
  }

  /** Processes complete protocol messages and returns the backend's replies. */
  processMessages(messages: Buffer[]): Buffer[] {
    const module = this.database.Module;
    this.input = Buffer.concat(messages);
    while (this.input.length > 0 || module._pq_buffer_remaining_data() > 0) {
      const stackPointer = module.stackSave();
      try {
        module._PostgresMainLoopOnce();
      } catch (error) {
        if ((error as { status?: number }).status !== SQL_ERROR_EXIT_STATUS) throw error;
        module.stackRestore(stackPointer);
        module._PostgresMainLongJmp();
      }
    }
    module._PostgresSendReadyForQueryIfNecessary();
    module._pgl_pq_flush();

    const replies: Buffer[] = [];
    for (let reply; (reply = this.output.readMessage());) replies.push(reply);
    return replies;
  }

  /** Runs internal SQL and returns the first column of each row. That column must not be null. */
  query(sql: string): string[] {
    const replies = this.processMessages([encodeMessage('Q', `${sql}\0`)]);
    const error = replies.find((reply) => getMessageType(reply) === 'E');
    if (error) throw new StatementError(parseErrorMessage(error));
    const rows = replies.filter((reply) => getMessageType(reply) === 'D').map(getMessageBody);
    return rows.map((row) => row.toString('utf8', 6, 6 + row.readInt32BE(2)));
  }

  close(): Promise<void> {
    return this.database.close();
  }

  private readInput(target: Uint8Array): number {
    // Only COPY reads past the supplied messages. It cannot wait for more input and treats end of input as fatal, so it
    // gets a CopyFail.
    if (this.input.length === 0) this.input = NO_COPY_DATA;
    const length = this.input.copy(target);
    this.input = this.input.subarray(length);
    return length;
  }

  private writeOutput(bytes: Uint8Array): number {
    this.output.push(Buffer.from(bytes));
    return bytes.length;
  }
}
