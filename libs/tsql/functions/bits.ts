import { throwInvalidQuery } from '../errors.ts';
import { buildNegation, buildLeftShift } from '../semantics/arithmetic.ts';
import { coerceValue } from '../semantics/convert.ts';
import { createCastCall, buildFailIfSql, createIntegerLiteral } from '../tree/build.ts';
import type { Expression } from '../tree/nodes.ts';
import { BIGINT, BIT, INT, isInteger, getTypeName } from '../tree/types.ts';
import type { FunctionFamily } from './definition.ts';

const BITS = 'CAST($1 AS BIT)';
// DuckDB numbers bits from the most significant, and SQL Server from the least significant.
const POSITION = buildFailIfSql(
  `$2 NOT BETWEEN 0 AND bit_length(${BITS}) - 1`,
  'The offset lies outside the bits of the value.',
  `CAST(bit_length(${BITS}) - 1 - $2 AS INTEGER)`,
);

function requireBitOperand(value: Expression): Expression {
  return isInteger(value.type) || value.type.kind === 'binary'
    ? value
    : throwInvalidQuery(`This function does not take a ${getTypeName(value.type)}.`, 'CAST it to int or bigint.');
}

export const BIT_FUNCTIONS: FunctionFamily = {
  BIT_COUNT: {
    parameters: 'value',
    bind: ({ name }, value) => createCastCall(name, BIGINT, `bit_count(${BITS})`, [requireBitOperand(value)]),
  },
  GET_BIT: {
    parameters: 'value, offset',
    bind: ({ name }, value, offset) =>
      createCastCall(name, BIT, `get_bit(${BITS}, ${POSITION})`, [requireBitOperand(value), coerceValue(offset, INT)]),
  },
  LEFT_SHIFT: { parameters: 'integer, distance', bind: (_, value, distance) => buildLeftShift(value, distance) },
  RIGHT_SHIFT: {
    parameters: 'integer, distance',
    bind: (_, value, distance) => buildLeftShift(value, buildNegation(distance)),
  },
  SET_BIT: {
    parameters: 'value, offset, [bit]',
    bind: ({ name }, value, offset, bit = createIntegerLiteral(1)) =>
      createCastCall(name, value.type, `set_bit(${BITS}, ${POSITION}, $3)`, [
        requireBitOperand(value),
        coerceValue(offset, INT),
        coerceValue(bit, INT),
      ]),
  },
};
