import { suggestClosestName } from '#errors';
import { throwInvalidQuery, runAtPosition, throwQueryError } from '../errors.ts';
import type { TypeName } from '../syntax/tree.ts';
import * as types from '../tree/types.ts';

type Sizes = TypeName['sizes'];
type Resolver = (sizes: Sizes) => types.SqlType;

function validateSize(value: Sizes[number], min: number, max: number): number {
  if (value !== 'MAX' && value >= min && value <= max) return value;
  return throwInvalidQuery(`${value} is not a valid size for this type.`, `Use ${min} to ${max}.`);
}

const defineUnsizedType =
  (type: types.SqlType): Resolver =>
  (sizes) =>
    sizes.length === 0 ? type : throwInvalidQuery('This type takes no size.', 'Remove the parentheses.');
const defineTimeType =
  (type: types.SqlType): Resolver =>
  ([scale = 7]) => ({ ...type, scale: validateSize(scale, 0, 7) });
const defineLengthType =
  (type: types.SqlType, isFixed = false): Resolver =>
  ([length = 30]) =>
    length === 'MAX' && !isFixed
      ? type
      : { ...type, isFixed, length: validateSize(length, 1, type.isUnicode ? 4000 : 8000) };
const resolveDecimalType: Resolver = ([digits = 18, scale = 0]) => {
  const precision = validateSize(digits, 1, types.MAX_PRECISION);
  return types.createDecimalType(precision, validateSize(scale, 0, precision));
};

const TYPE_RESOLVERS = new Map<string, Resolver>(
  Object.entries({
    bit: defineUnsizedType(types.BIT),
    tinyint: defineUnsizedType(types.TINYINT),
    smallint: defineUnsizedType(types.SMALLINT),
    int: defineUnsizedType(types.INT),
    integer: defineUnsizedType(types.INT),
    bigint: defineUnsizedType(types.BIGINT),
    decimal: resolveDecimalType,
    dec: resolveDecimalType,
    numeric: resolveDecimalType,
    money: defineUnsizedType(types.MONEY),
    smallmoney: defineUnsizedType(types.MONEY),
    real: defineUnsizedType(types.REAL),
    float: ([bits = 53]: Sizes) => (validateSize(bits, 1, 53) <= 24 ? types.REAL : types.FLOAT),
    'double precision': defineUnsizedType(types.FLOAT),
    char: defineLengthType(types.TEXT, true),
    character: defineLengthType(types.TEXT, true),
    varchar: defineLengthType(types.TEXT),
    'char varying': defineLengthType(types.TEXT),
    'character varying': defineLengthType(types.TEXT),
    nchar: defineLengthType(types.NTEXT, true),
    nvarchar: defineLengthType(types.NTEXT),
    text: defineUnsizedType(types.TEXT),
    ntext: defineUnsizedType(types.NTEXT),
    sysname: defineUnsizedType({ ...types.NTEXT, length: 128 }),
    binary: defineLengthType(types.BINARY, true),
    varbinary: defineLengthType(types.BINARY),
    uniqueidentifier: defineUnsizedType(types.GUID),
    date: defineUnsizedType(types.DATE),
    time: defineTimeType(types.TIME),
    smalldatetime: defineUnsizedType(types.SMALLDATETIME),
    datetime: defineUnsizedType(types.DATETIME),
    datetime2: defineTimeType(types.DATETIME2),
    datetimeoffset: defineTimeType(types.DATETIMEOFFSET),
  }),
);

export function resolveType({ name, sizes, position }: TypeName): types.SqlType {
  return runAtPosition(position, () => {
    const buildHint = (): string =>
      suggestClosestName(name, TYPE_RESOLVERS.keys()) ?? 'Use a number, text, binary, date or time type.';
    return (
      TYPE_RESOLVERS.get(name) ?? throwQueryError('UNSUPPORTED', `The type "${name}" is not supported.`, buildHint())
    )(sizes);
  });
}
