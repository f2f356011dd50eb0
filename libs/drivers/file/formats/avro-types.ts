import avro from 'avsc';
import { type ExactNumber, parseJsonNumber } from '#json';
import { createUnsupportedFeatureError } from '../errors.ts';

interface AnnotatedSchema {
  readonly type?: unknown;
  readonly logicalType?: string;
  readonly precision?: number;
  readonly scale?: number;
}

type AvroNumber = number | ExactNumber;
type LogicalTypeDecoder = readonly [duckType: string, read: (storedValue: never) => unknown];

const TO_MICROS: Readonly<Record<string, (count: bigint) => bigint>> = {
  millis: (count) => count * 1000n,
  micros: (count) => count,
  nanos: (count) => count / 1000n,
};

const PRIMITIVE_TYPES: Readonly<Record<string, string>> = {
  null: 'VARCHAR',
  boolean: 'BOOLEAN',
  int: 'INTEGER',
  'abstract:long': 'BIGINT',
  float: 'FLOAT',
  double: 'DOUBLE',
  bytes: 'BLOB',
  fixed: 'BLOB',
  string: 'VARCHAR',
  enum: 'VARCHAR',
};

/** Keeps all 64 bits. Files are only read, so the methods for writing do nothing. */
const LONG_TYPE = avro.types.LongType.__with({
  fromBuffer: (bytes: Buffer) => parseJsonNumber(String(bytes.readBigInt64LE())),
  toBuffer: () => Buffer.alloc(8),
  fromJSON: Number,
  toJSON: Number,
  isValid: (value: unknown) => typeof value === 'number',
  compare: () => 0,
}) as avro.Type;

class DecodedLogicalType extends avro.types.LogicalType {
  constructor(
    schema: AnnotatedSchema,
    options: unknown,
    readonly decoder: LogicalTypeDecoder,
  ) {
    super({ ...schema, logicalType: undefined } as avro.Schema, options);
  }

  protected override _fromValue(storedValue: never): unknown {
    return this.decoder[1](storedValue);
  }
}

/** Creates a type for `schema` that decodes dates and times as ISO 8601 text, and numbers without loss of precision. */
export function createAvroType(schema: avro.Schema): avro.Type {
  return avro.Type.forSchema(schema, {
    typeHook(childSchema, options) {
      const annotatedSchema: AnnotatedSchema =
        typeof childSchema === 'string' ? { type: childSchema } : (childSchema as AnnotatedSchema);
      // Defaults matter only to a reader with a different schema, and writers often emit invalid defaults.
      for (const field of (childSchema as { fields?: { default?: unknown }[] }).fields ?? []) delete field.default;
      const decoder = findLogicalTypeDecoder(annotatedSchema);
      if (decoder) return new DecodedLogicalType(annotatedSchema, options, decoder);
      return annotatedSchema.type === 'long' ? LONG_TYPE : undefined;
    },
  });
}

/**
 * Returns the DuckDB type of `type`, or undefined for a numeric union with no lossless type, which is then inferred.
 */
export function getAvroDuckType(type: avro.Type, isLegacy = false): string | undefined {
  if (type instanceof DecodedLogicalType) return type.decoder[0];
  if (!type.typeName.startsWith('union:')) return PRIMITIVE_TYPES[type.typeName] ?? 'JSON';
  const branches = (type as avro.types.UnwrappedUnionType).types.filter(({ typeName }) => typeName !== 'null');
  if (branches.length === 1) return getAvroDuckType(branches[0]!);
  if (isLegacy || branches.length === 0) return 'JSON';
  const duckTypes = new Set(branches.map((branch) => getAvroDuckType(branch)!));
  if (duckTypes.size === 1) return [...duckTypes][0];
  if (duckTypes.isSubsetOf(new Set(['INTEGER', 'BIGINT']))) return 'BIGINT';
  if (duckTypes.isSubsetOf(new Set(['INTEGER', 'FLOAT', 'DOUBLE']))) return 'DOUBLE';
  return [...duckTypes].every((duckType) => /INT|FLOAT|DOUBLE|DECIMAL/.test(duckType)) ? undefined : 'JSON';
}

/**
 * Removes the object in which avsc wraps the value of a union with similar branches. A record keeps it, because only
 * its key tells one record type from another.
 */
export function unwrapUnion(value: unknown): unknown {
  const branch = value as { unwrap?: unknown; constructor: { type: avro.Type } } | null;
  if (typeof branch?.unwrap !== 'function' || branch.constructor.type instanceof avro.types.RecordType) return value;
  return Object.values(branch)[0];
}

/** Returns undefined for an unknown logical type, which the specification says to read as its underlying type. */
function findLogicalTypeDecoder({
  type,
  logicalType = '',
  precision = 0,
  scale = 0,
}: AnnotatedSchema): LogicalTypeDecoder | undefined {
  const [, kind, unit] = /^(?:local-)?(time|timestamp)-(millis|micros|nanos)$/.exec(logicalType) ?? [];
  const formatTimestamp = (count: AvroNumber): string => formatIsoMicros(TO_MICROS[unit!]!(BigInt(String(count))));
  if (kind === 'timestamp') return ['TIMESTAMP', formatTimestamp];
  if (kind === 'time') return ['TIME', (count: AvroNumber) => formatTimestamp(count).slice(11)];
  if (logicalType === 'date')
    return ['DATE', (days: number) => formatIsoMicros(BigInt(days) * 86_400_000_000n).slice(0, -16)];
  if (logicalType === 'uuid') return ['UUID', (id: string | Buffer) => (type === 'fixed' ? id.toString('hex') : id)];
  if (logicalType !== 'decimal') return undefined;
  if (precision > 38) throw createUnsupportedFeatureError('a decimal of more than 38 digits');
  return [`DECIMAL(${Number(precision)},${Number(scale)})`, (bytes: Buffer) => decodeDecimal(bytes, scale)];
}

function formatIsoMicros(micros: bigint): string {
  const subMillisMicros = ((micros % 1000n) + 1000n) % 1000n;
  const isoMillis = new Date(Number((micros - subMillisMicros) / 1000n)).toISOString();
  return isoMillis.replace(/^\+/, '').replace('Z', String(subMillisMicros).padStart(3, '0'));
}

function decodeDecimal(bytes: Buffer, scale: number): AvroNumber {
  const unscaledValue = BigInt.asIntN(8 * bytes.length, BigInt(`0x0${bytes.toString('hex')}`));
  const digits = String(unscaledValue < 0n ? -unscaledValue : unscaledValue).padStart(scale + 1, '0');
  const pointIndex = digits.length - scale;
  return parseJsonNumber(
    `${unscaledValue < 0n ? '-' : ''}${digits.slice(0, pointIndex)}${scale > 0 ? '.' : ''}${digits.slice(pointIndex)}`,
  );
}
