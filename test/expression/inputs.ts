import { compileExpression, type VariableReader, type WorkBudget } from '#expression';
import { ExactNumber, type Json } from '#json';
import { FUNCTIONS } from '../../libs/expression/functions/functions.ts';
import type { SeededRandom } from '../support/seeded-random.ts';

// The inputs that the tests and the benchmark of expressions share.

const VARIABLES: Record<string, Json> = {
  list: [...Array(2000).keys()],
  rows: Array.from({ length: 2000 }, (_, index) => ({ id: index, price: index + 0.99, name: `row ${index}` })),
  wide: Object.fromEntries(Array.from({ length: 20_000 }, (_, index) => [`key${index}`, index])),
  text: 'a'.repeat(100_000),
  mixed: 'aB😀'.repeat(10_000),
  long: new ExactNumber(`${'7'.repeat(399)}.${'3'.repeat(399)}`),
  huge: new ExactNumber('1e999999999999999999'),
  due: '2030-01-31T23:30:00.123456Z',
  nothing: null,
};

const readVariable: VariableReader = ({ name, path }) =>
  [name, ...path].reduce<any>(
    (value, key) => (typeof value === 'object' && value && Object.hasOwn(value, key) ? value[key] : undefined),
    VARIABLES,
  );

export function evaluateText(text: string, budget?: WorkBudget): Json {
  return compileExpression(text).evaluate(readVariable, budget);
}

const repeatForever = (body: string) => `list.all(i, list.all(j, [${body}].size() > 0))`;
const buildDoubling = (seed: string, double: string) =>
  `cel.bind(x, ${seed}, ${`cel.bind(x, ${double}, `.repeat(28)}x${')'.repeat(29)}`;

/** Each would take seconds or gigabytes without a limit, and each spends its budget on a different operation. */
export const UNBOUNDED_EXPRESSIONS: Record<string, string> = {
  'nested comprehensions': 'list.all(i, list.all(j, list.all(k, true)))',
  'nested maps': 'list.map(i, list.map(j, {"a": j}))',
  'string doubling': buildDoubling('"abcdefgh"', 'x + x'),
  'list doubling': buildDoubling('[1]', 'x + x'),
  'shared sublists': buildDoubling('[1]', '[x, x]'),
  'shared maps': buildDoubling('1', '{"a": x, "b": x}'),
  'repeated string in the result': 'list.map(i, text)',
  'discarded failures': 'list.all(i, list.exists(j, 1 / 0 > 1))',
  'deep discarded failures': `list.all(i, list.exists(j, ${'-'.repeat(500)}nothing > 1))`,
  'discarded timestamp failures': 'list.all(i, list.exists(j, timestamp("2030-02-30") == 1))',
  'repeated pattern': '"a".matches("((((a{99}){99}){99}){99}){99}")',
  'repeated empty group': '"a".matches("(){99999999999}")',
  'pattern states': 'text.matches("(a?){500}b")',
  'pattern compilation': repeatForever('"a".matches("[" + string(j) + "]")'),
  'pattern properties': repeatForever(String.raw`"a".matches("(?i)[\\p{L}" + string(j) + "]")`),
  'pattern parsing': repeatForever('"".matches("a|b|c|d")'),
  'long products': repeatForever('(long % 1e100) * (long % 1e-200)'),
  'long quotients': repeatForever('long / long'),
  'long remainders': repeatForever('1e300 % 7e-300'),
  'short quotients': repeatForever('i / 7'),
  'short sums': repeatForever('0.1 + 0.2'),
  'double operands': 'list.all(i, sum(rows.map(row, row.price)) > 0)',
  rounding: repeatForever('round(1250.5, -2), formatNumber(0.5, 2)'),
  'number conversion': 'list.map(i, list.map(j, 0.5))',
  'map keys': repeatForever('size(wide)'),
  'deep equality': repeatForever('rows == rows'),
  membership: repeatForever('-1 in list'),
  'substring search': repeatForever('text.lastIndexOf("aaaaaaab")'),
  'code points': repeatForever('mixed.substring(1)'),
  'letter case': repeatForever('mixed.upperAscii()'),
  splitting: repeatForever('text.split("a")'),
  replacing: 'text.replace("a", text)',
  'time zones': repeatForever('daysBetween(due, due, "America/New_York")'),
  'timestamp text': repeatForever('string(timestamp(due))'),
  'duration text': repeatForever('string(duration("1h1m1.5s"))'),
};

const ATOMS = [
  ...Object.keys(VARIABLES),
  ...String.raw`x 0 1 -1 2 0.1 400 1e300 1e-300 9007199254740993 0xff 1u true false null "" "a" "1h" "1e400" "UTC"
    "(a+)+$" "\\" "[" "__proto__" "\u0000" b"a" [] {} rows[0] rows[0].price timestamp(due) duration("1h")`.split(/\s+/),
];
const OPERATORS = '+ - * / % == != < <= > >= in && ||'.split(' ');
const MACROS = ['all', 'exists', 'exists_one', 'filter', 'map'];
const KEYS = ['id', 'price', 'length', 'constructor', '__proto__', 'text', 'd', 'value', 'nanoseconds'];
const FUNCTION_NAMES = [...FUNCTIONS.keys()];

/** Returns an expression that uses the whole grammar. About one in ten has a corrupted character. */
export function createRandomExpression(random: SeededRandom): string {
  const createNode = (depth: number): string => {
    if (depth === 0) return random.pickItem(ATOMS);
    const createChild = () => createNode(random.nextInt(depth));
    const createCall = () => {
      const name = random.pickItem(FUNCTION_NAMES);
      return `${name}(${random.pickItem(FUNCTIONS.get(name)!).parameterTypes.map(createChild).join(', ')})`;
    };
    return random.pickItem([
      createCall,
      createCall,
      () => `(${createChild()} ${random.pickItem(OPERATORS)} ${createChild()})`,
      () => `(${createChild()} ${random.pickItem(OPERATORS)} ${createChild()})`,
      () => `${random.pickItem(['-', '!'])}${createChild()}`,
      () => `(${createChild()} == ${createChild()} ? ${createChild()} : ${createChild()})`,
      () => `${random.pickItem(['list', 'rows', createChild()])}.${random.pickItem(MACROS)}(x, ${createChild()})`,
      () => `cel.bind(x, ${createChild()}, ${createChild()})`,
      () => `${createChild()}${random.pickItem(['.', '.?'])}${random.pickItem(KEYS)}`,
      () => `${createChild()}[?${createChild()}].${random.pickItem(['or', 'orValue'])}(${createChild()})`,
      () => `has(${createChild()}.${random.pickItem(KEYS)})`,
      () => `[${createChild()}, ${createChild()}]`,
      () => `{${createChild()}: ${createChild()}}`,
    ])();
  };
  const text = createNode(1 + random.nextInt(5));
  if (!random.nextBoolean(0.1)) return text;
  const index = random.nextInt(text.length);
  return text.slice(0, index) + random.pickItem([...'()[]{}.?:,"\\ex0\n\0😀', '']) + text.slice(index + 1);
}
