import { PGlite } from '@electric-sql/pglite';
import { compileExpression } from '#expression';
import { parseJsonNumber, stringifyJson } from '#json';
import { createSeededRandom } from '../support/seeded-random.ts';

const random = createSeededRandom(21);
let postgres: PGlite;

beforeAll(async () => {
  postgres = await PGlite.create();
});

afterAll(() => postgres.close());

/** One term in both languages. */
interface Term {
  cel: string;
  sql: string;
}

function createNumberText(): string {
  const createDigits = () =>
    Array.from({ length: random.pickItem([1, 1, 2, 3, 8, 15, 16, 19, 30]) }, () => random.pickItem([...'0123455699']));
  const fraction = random.nextBoolean(0.6) ? `.${createDigits().join('')}` : '';
  const exponent = random.nextBoolean(0.1) ? `e${random.nextInt(21) - 10}` : '';
  return `${random.pickItem(['', '-'])}${BigInt(createDigits().join('')) + 1n}${fraction}${exponent}`;
}

/** A number is a literal, or the variable `n["TEXT"]`, which arrives as it would in JSON. */
function createNumber(): Term {
  const text = createNumberText();
  return { cel: random.nextBoolean(0.5) ? `(${text})` : `n["${text}"]`, sql: `'${text}'::numeric` };
}

function createTerm(depth: number): Term {
  if (depth === 0) return createNumber();
  const [left, right, divisor] = [createTerm(depth - 1), createTerm(random.nextInt(depth)), createNumber()];
  const digits = random.nextInt(12) - 3;
  const buildInfix = (operator: string, { cel, sql } = right) => ({
    cel: `(${left.cel} ${operator} ${cel})`,
    sql: `(${left.sql} ${operator} ${sql})`,
  });
  return random.pickItem([
    ...['+', '-', '*', '+', '-', '*'].map((operator) => buildInfix(operator)),
    buildInfix('%', divisor),
    ...['floor', 'ceil', 'abs', '-'].map((name) => ({ cel: `(${name}(${left.cel}))`, sql: `(${name}(${left.sql}))` })),
    { cel: `int(${left.cel})`, sql: `trunc(${left.sql})` },
    { cel: `round(${left.cel}, ${digits})`, sql: `round(${left.sql}, ${digits})` },
    { cel: `min(${left.cel}, ${right.cel})`, sql: `least(${left.sql}, ${right.sql})` },
    { cel: `max([${left.cel}, ${right.cel}])`, sql: `greatest(${left.sql}, ${right.sql})` },
    { cel: `sum([${left.cel}, ${right.cel}])`, sql: `(${left.sql} + ${right.sql})` },
    { cel: `(${left.cel} < ${right.cel} ? 1 : 0)`, sql: `(${left.sql} < ${right.sql})::int::numeric` },
  ]);
}

/** PostgreSQL gives a quotient at least the scale of its operands, so it is computed to 300 places and then rounded. */
function createQuotient(): Term {
  const [dividend, divisor] = [createNumberText(), createNumberText()];
  const countDigits = (text: string) => text.replace(/e.*|\D/g, '').replace(/0+$/, '').length;
  const precision = Math.max(34, countDigits(dividend) + countDigits(divisor));
  return {
    cel: `n["${dividend}"] / ${divisor}`,
    sql: `(SELECT round(q, ${precision - 1} - floor(log(round(abs(q), 100)))::int)
      FROM (SELECT round('${dividend}'::numeric, 300) / '${divisor}'::numeric) AS quotient (q))`,
  };
}

it.each([
  ['terms', 5000, () => createTerm(1 + random.nextInt(3))],
  ['quotients', 1000, createQuotient],
])("equals PostgreSQL's numeric for random %s", async (_, termCount, create) => {
  for (let batch = 0; batch < termCount / 250; batch++) {
    const terms = Array.from({ length: 250 }, create);
    const values = terms.map(({ sql }) => `(trim_scale(${sql})::text)`);
    const { rows } = await postgres.query<{ column1: string }>(`VALUES ${values.join(', ')}`);
    for (const [index, { cel }] of terms.entries()) {
      const result = compileExpression(cel).evaluate(({ path }) => parseJsonNumber(path[0]!));
      const formatNumber = (text: string) => compileExpression('string(n)').evaluate(() => parseJsonNumber(text));
      expect([cel, formatNumber(stringifyJson(result))]).toEqual([cel, rows[index]!.column1]);
    }
  }
});
