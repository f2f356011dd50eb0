import type { Ajv, SchemaValidateFunction } from 'ajv';
import { Decimal } from 'decimal.js';
import type { NumberSurrogates } from './number-surrogates.ts';

/** For each numeric keyword: the requirement as an error message states it, and its test. */
const NUMERIC_KEYWORDS: Record<string, readonly [string, (value: Decimal, operand: Decimal) => boolean]> = {
  minimum: ['at least', (value, operand) => value.gte(operand)],
  maximum: ['at most', (value, operand) => value.lte(operand)],
  exclusiveMinimum: ['greater than', (value, operand) => value.gt(operand)],
  exclusiveMaximum: ['less than', (value, operand) => value.lt(operand)],
  multipleOf: ['a multiple of', (value, operand) => value.mod(operand).isZero()],
};

/**
 * Replaces the numeric keywords of `ajv`, which compute with doubles and so reject 19.99 as a multiple of 0.01. `ajv`
 * needs the option `passContext`, and each validation a `NumberSurrogates` as `this`.
 */
export function addExactKeywords(ajv: Pick<Ajv, 'addKeyword' | 'removeKeyword'>): void {
  for (const [keyword, [requirement, isSatisfied]] of Object.entries(NUMERIC_KEYWORDS)) {
    const validate: SchemaValidateFunction = function (this: NumberSurrogates, operand: number, value: number) {
      const [valueText, operandText] = [String(this.getNumber(value)), String(this.getNumber(operand))];
      if (isSatisfied(new Decimal(valueText), new Decimal(operandText))) return true;
      validate.errors = [{ keyword, message: `must be ${requirement} ${operandText}`, params: {} }];
      return false;
    };
    ajv.removeKeyword(keyword);
    ajv.addKeyword({ keyword, type: 'number', schemaType: 'number', validate });
  }
}
