/** An invalid setting, which prevents the node from starting. */
export class SettingError extends Error {}

type Environment = Readonly<Record<string, string | undefined>>;

const ROLES = ['all', 'api', 'worker'] as const;
const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const;
const TRACE_PROTOCOLS = ['http/protobuf', 'http/json'] as const;
const MIB = 1024 * 1024;
const GIB = 1024 * MIB;

/** Everything that the environment configures. docs/configuration.md describes each. */
export class Settings {
  readonly port: number;
  readonly host: string;
  /** Has no trailing slash. */
  readonly publicUrl?: string;
  readonly databaseUrl?: string;
  readonly redisUrl?: string;
  readonly dataDir: string;
  readonly apiKey?: string;
  readonly secretKey?: string;
  readonly webhookSecret?: Buffer;
  readonly otherSecretKey?: string;
  readonly role: (typeof ROLES)[number];
  readonly retentionDays: number;
  readonly maxSqlLength: number;
  readonly maxSqlDepth: number;
  readonly queryTimeoutMs: number;
  readonly queryMemoryBytes: number;
  readonly queryDiskBytes: number;
  readonly queryConcurrency: number;
  readonly aiBaseUrl?: string;
  readonly aiModel?: string;
  readonly aiApiKey?: string;
  readonly aiTimeoutMs: number;
  readonly logLevel: (typeof LOG_LEVELS)[number];
  /** Present if tracing is enabled. */
  readonly tracesProtocol?: (typeof TRACE_PROTOCOLS)[number];
  readonly drainMs: number;
  readonly maxBodyBytes: number;
  readonly maxJsonDepth: number;
  readonly maxSteps: number;
  readonly maxUnfinishedSagas: number;
  readonly maxUndoRows: number;
  readonly maxResponseBytes: number;
  readonly maxSagaOutputBytes: number;
  readonly maxUploadBytes: number;
  readonly maxUnpackedBytes: number;
  readonly conversionTimeoutMs: number;
  readonly filesUrl?: string;

  constructor(environment: Environment) {
    const reader = new EnvironmentReader(environment);
    this.port = reader.readInteger('PORT', 8080, 0, 65_535);
    this.host = reader.readString('HOST', 'a host name or an address', (text) => !/[\s/]/.test(text)) ?? '127.0.0.1';
    const publicUrl = reader.readHttpUrl('KIWI_PUBLIC_URL');
    if (/[?#]/.test(publicUrl ?? '')) reader.errors.push('KIWI_PUBLIC_URL takes a URL with no query or fragment.');
    this.publicUrl = publicUrl && new URL(publicUrl).href.replace(/\/+$/, '');
    this.databaseUrl = reader.readString('DATABASE_URL', 'a postgres:// URL', (text) =>
      /^postgres(ql)?:\/\//.test(text),
    );
    this.redisUrl = reader.readString(
      'REDIS_URL',
      'a redis:// or rediss:// URL',
      (text) => /^rediss?:\/\//.test(text) && URL.canParse(text),
    );
    this.dataDir = environment.KIWI_DATA_DIR || '.kiwi';
    this.apiKey = reader.readString('KIWI_API_KEY', 'ASCII text without spaces', isToken);
    const webhookSecret = reader.readString(
      'KIWI_WEBHOOK_SECRET',
      '"whsec_" and 16 or more random bytes in base64',
      (text) => /^(whsec_)?[A-Za-z\d+/]{22,}={0,2}$/.test(text),
    );
    if (webhookSecret) this.webhookSecret = Buffer.from(webhookSecret.replace('whsec_', ''), 'base64');
    [this.secretKey, this.otherSecretKey] = ['KIWI_SECRET_KEY', 'KIWI_OTHER_SECRET_KEY'].map((name) =>
      reader.readString(name, 'text of 32 characters or more', (text) => text.length >= 32),
    );
    this.role = reader.readEnum('KIWI_ROLE', ROLES, 'all');
    this.retentionDays = Number(
      reader.readString(
        'KIWI_RETENTION_DAYS',
        'a number above 0',
        (text) => /^\d*\.?\d+$/.test(text) && Number(text) > 0,
      ) ?? 30,
    );
    this.maxSqlLength = reader.readInteger('KIWI_MAX_SQL_LENGTH', MIB, 100, 16 * MIB);
    this.maxSqlDepth = reader.readInteger('KIWI_MAX_SQL_DEPTH', 200, 20, 200);
    this.queryTimeoutMs = reader.readInteger('KIWI_QUERY_TIMEOUT_MS', 300_000, 1, 86_400_000);
    this.queryMemoryBytes = reader.readInteger(
      'KIWI_QUERY_MEMORY_BYTES',
      1024 * MIB,
      64 * MIB,
      Number.MAX_SAFE_INTEGER,
    );
    this.queryDiskBytes = reader.readInteger('KIWI_QUERY_DISK_BYTES', 20_480 * MIB, MIB, Number.MAX_SAFE_INTEGER);
    this.queryConcurrency = reader.readInteger('KIWI_QUERY_CONCURRENCY', 8, 1, 1000);
    this.aiBaseUrl = reader.readHttpUrl('KIWI_AI_BASE_URL');
    this.aiModel = environment.KIWI_AI_MODEL || undefined;
    this.aiApiKey = reader.readString('KIWI_AI_API_KEY', 'ASCII text without spaces', isToken);
    this.aiTimeoutMs = reader.readInteger('KIWI_AI_TIMEOUT_MS', 120_000, 1, 3_600_000);
    this.logLevel = reader.readEnum('KIWI_LOG_LEVEL', LOG_LEVELS, 'info');
    this.tracesProtocol = readTracesProtocol(reader);
    this.drainMs = reader.readInteger('KIWI_DRAIN_MS', 35_000, 0, 3_600_000);
    this.maxBodyBytes = reader.readInteger('KIWI_MAX_BODY_BYTES', 16 * MIB, 1024, 128 * MIB);
    this.maxJsonDepth = reader.readInteger('KIWI_MAX_JSON_DEPTH', 100, 10, 500);
    this.maxSteps = reader.readInteger('KIWI_MAX_STEPS', 10_000, 1, 100_000);
    this.maxUnfinishedSagas = reader.readInteger('KIWI_MAX_UNFINISHED_SAGAS', 1_000_000, 1, 1_000_000_000);
    this.maxUndoRows = reader.readInteger('KIWI_MAX_UNDO_ROWS', 100_000, 1, 10_000_000);
    this.maxResponseBytes = reader.readInteger('KIWI_MAX_RESPONSE_BYTES', 2 * MIB, 0, 64 * MIB);
    this.maxSagaOutputBytes = reader.readInteger('KIWI_MAX_SAGA_OUTPUT_BYTES', 64 * MIB, 0, 256 * MIB);
    this.maxUploadBytes = reader.readInteger('KIWI_MAX_UPLOAD_BYTES', 5 * GIB, 1024, 1024 * GIB);
    this.maxUnpackedBytes = reader.readInteger('KIWI_MAX_UNPACKED_BYTES', 20 * GIB, 1024, 4096 * GIB);
    this.conversionTimeoutMs = reader.readInteger('KIWI_CONVERSION_TIMEOUT_MS', 1_800_000, 1, 86_400_000);
    this.filesUrl = reader.readString('KIWI_FILES_URL', 'an s3:// URL', (text) => /^s3:\/\//i.test(text));

    if (this.role !== 'all' && !this.databaseUrl) {
      reader.errors.push(
        `KIWI_ROLE=${this.role} needs DATABASE_URL: the embedded database serves one node, whose role is "all".`,
      );
    }
    if (reader.errors.length > 0) throw new SettingError(reader.errors.join('\n'));
  }
}

/** A platform may set the `OTEL_` variables for all its processes, so each is validated only if it would be used. */
function readTracesProtocol(reader: EnvironmentReader): Settings['tracesProtocol'] {
  if (reader.readEnum('OTEL_SDK_DISABLED', ['true', 'false'], 'false') === 'true') return undefined;
  const endpoint =
    reader.readHttpUrl('OTEL_EXPORTER_OTLP_TRACES_ENDPOINT') ?? reader.readHttpUrl('OTEL_EXPORTER_OTLP_ENDPOINT');
  return endpoint === undefined
    ? undefined
    : reader.readEnum('OTEL_EXPORTER_OTLP_PROTOCOL', TRACE_PROTOCOLS, 'http/protobuf');
}

function isToken(text: string): boolean {
  return /^[!-~]+$/.test(text);
}

/**
 * Reads environment variables and collects their errors. An empty variable counts as unset. An error never contains the
 * value, which may be a secret.
 */
class EnvironmentReader {
  readonly errors: string[] = [];

  constructor(private readonly environment: Environment) {}

  readString(name: string, expected: string, isValid: (text: string) => boolean): string | undefined {
    const text = this.environment[name] || undefined;
    if (text === undefined || isValid(text)) return text;
    this.errors.push(`${name} takes ${expected}.`);
    return undefined;
  }

  readHttpUrl(name: string): string | undefined {
    const isValid = (text: string): boolean => /^https?:\/\/[^/@]+(\/|$)/.test(text) && URL.canParse(text);
    return this.readString(name, 'an http:// or https:// URL with no user name or password', isValid);
  }

  readInteger(name: string, defaultValue: number, min: number, max: number): number {
    const isValid = (text: string): boolean => /^\d+$/.test(text) && Number(text) >= min && Number(text) <= max;
    return Number(this.readString(name, `an integer from ${min} to ${max}`, isValid) ?? defaultValue);
  }

  readEnum<T extends string>(name: string, values: readonly T[], defaultValue: T): T {
    const isValid = (text: string): boolean => values.includes(text.toLowerCase() as T);
    return (
      (this.readString(name, `one of ${values.join(', ')}`, isValid)?.toLowerCase() as T | undefined) ?? defaultValue
    );
  }
}
