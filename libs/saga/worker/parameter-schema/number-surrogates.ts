import { randomInt } from 'node:crypto';
import { Decimal } from 'decimal.js';
import { ExactNumber, isJsonObject, type Json } from '#json';

/** Doubles near it can have a fraction of 0.5. It is random, so that no input contains a surrogate. */
const FIRST_SURROGATE = 2 ** 50 + randomInt(2 ** 47);

/**
 * Represents each `ExactNumber` by a double, since ajv knows no other numbers. Equal numbers share a surrogate, and
 * only an integer has an integer surrogate, so `type`, `const`, `enum`, `uniqueItems` and `default` are exact.
 */
export class NumberSurrogates {
  private readonly surrogatesByValue: Map<string, number>;
  private readonly numbersBySurrogate: Map<number, ExactNumber>;

  /** The surrogates of `parent` remain valid, and `parent` is not modified. */
  constructor(parent?: NumberSurrogates) {
    this.surrogatesByValue = new Map(parent?.surrogatesByValue);
    this.numbersBySurrogate = new Map(parent?.numbersBySurrogate);
  }

  /** Replaces each `ExactNumber` in `value` by its surrogate, in place. */
  substituteNumbers(value: Json): Json {
    return mapScalars(value, (scalar) => (scalar instanceof ExactNumber ? this.getSurrogate(scalar) : scalar));
  }

  /** Reverses `substituteNumbers`, in place. */
  restoreNumbers(value: Json): Json {
    return mapScalars(value, (scalar) => (typeof scalar === 'number' ? this.getNumber(scalar) : scalar));
  }

  /** Returns the number that `value` represents, which is `value` unless it is a surrogate. */
  getNumber(value: number): number | ExactNumber {
    return this.numbersBySurrogate.get(value) ?? value;
  }

  private getSurrogate(number: ExactNumber): number {
    const decimal = new Decimal(number.text);
    // An exponent outside the range of Decimal becomes zero or infinity.
    const key = decimal.isFinite() && !decimal.isZero() ? decimal.toExponential() : number.text;
    return this.surrogatesByValue.getOrInsertComputed(key, () => {
      const surrogate = FIRST_SURROGATE + this.numbersBySurrogate.size + (decimal.isInteger() ? 0 : 0.5);
      this.numbersBySurrogate.set(surrogate, number);
      return surrogate;
    });
  }
}

function mapScalars(value: Json, mapScalar: (scalar: Json) => Json): Json {
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) value[index] = mapScalars(item, mapScalar);
  } else if (isJsonObject(value)) {
    for (const [key, member] of Object.entries(value)) value[key] = mapScalars(member, mapScalar);
  } else {
    return mapScalar(value);
  }
  return value;
}
