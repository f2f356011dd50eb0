import { type Json, parseJson, stringifyJson } from '#json';
import { compileExpression, ExpressionError, type VariableReader } from './index.ts';

const variables = parseJson(`{
  "id": 9007199254740993123, "total": 10.00, "huge": 1e999999999999, "nothing": null,
  "due": "2030-01-31T23:30:00.123456Z", "order": {"lines": [{"price": 19.99, "count": 3}, {"price": 0.01, "count": 1}]}
}`);

const readVariable: VariableReader = ({ name, path }) =>
  [name, ...path].reduce<any>((value, key) => (value && Object.hasOwn(value, key) ? value[key] : undefined), variables);

function evaluateText(text: string): Json {
  return compileExpression(text).evaluate(readVariable);
}

function captureError(text: string): string {
  try {
    return `Result: ${stringifyJson(evaluateText(text))}`;
  } catch (error) {
    if (!(error instanceof ExpressionError)) throw error;
    return error.message;
  }
}

describe('evaluate', () => {
  it.each([
    ['0.1 + 0.2', '0.3'],
    ['1.1 * 3', '3.3'],
    ['total / 4', '2.5'],
    ['2 / 3', `0.${'6'.repeat(33)}7`],
    ['-7 % 3', '-1'],
    ['[id, id + 1, id / 1]', '[9007199254740993123,9007199254740993124,9007199254740993123]'],
    ['9007199254740991 + 2', '9007199254740993'],
    ['0.12345678901234567890123 * 10', '1.2345678901234567890123'],
    ['[0x10, 3u, 1e3, 0 * -1]', '[16,3,1000,0]'],
    ['[round(2.5), round(-2.5), round(1.005, 2), round(1250, -2)]', '[3,-3,1.01,1300]'],
    ['[floor(-1.5), ceil(1.2), abs(-0.1), int(-1.9), int("12")]', '[-2,2,0.1,-1,12]'],
    ['[min(2, 1.5), max([1, id]), max("a", "b"), sum([])]', '[1.5,9007199254740993123,"b",0]'],
    ['sum(order.lines.map(line, line.price * line.count))', '59.98'],
    ['formatNumber(2.5, 2) + " " + string(1e21)', '"2.50 1000000000000000000000"'],
    ['[1 == 1.0, [1, {"a": 2}] == [1.0, {"a": 2}], 1 == "1", nothing == null]', '[true,true,false,true]'],
    ['[2 in [1, 2.0], "lines" in order, "toString" in order]', '[true,true,false]'],
    ['[due, timestamp(due)]', '["2030-01-31T23:30:00.123456Z","2030-01-31T23:30:00.123456Z"]'],
    ['timestamp("2030-01-31 23:30:00.123456+02")', '"2030-01-31T21:30:00.123456Z"'],
    ['timestamp(due) + duration("1h30m") * 2', '"2030-02-01T02:30:00.123456Z"'],
    ['timestamp("2030-01-02") - timestamp("2030-01-01T00:00:00.5")', '"86399.5s"'],
    ['(timestamp("2030-01-03") - timestamp("2030-01-01")).getHours()', '48'],
    ['[daysBetween(due, "2030-02-03"), daysBetween(due, "2030-02-03", "Asia/Tokyo")]', '[3,2]'],
    ['[date(due), timestamp(due).getMonth(), timestamp(due).getHours("+01:00")]', '["2030-01-31",0,0]'],
    ['[has(order.lines), has(order.a.b), order.?a.b.orValue(1), order.lines[?5].hasValue()]', '[true,false,1,false]'],
    ['order.?a.or(order.?lines).value().size()', '2'],
    ['[order.missing || true, false && 1 / 0 > 1, [0, 1].exists(x, 1 / x == 1)]', '[true,false,true]'],
    ['[[1, 2].all(x, x > 1), [1, 2].exists_one(x, x > 1), order.map(key, key)]', '[false,true,["lines"]]'],
    ['[1, 2, 3].map(x, x > 1, [10].map(y, x * y)[0])', '[20,30]'],
    ['cel.bind(x, [1, 2].filter(x, x > 1), x + x)', '[2,2]'],
    ['["a😀b".size(), "a😀b".substring(1, 2), "a😀b".indexOf("b")]', '[3,"😀",2]'],
    ['" a,B ".trim().upperAscii().split(",").join("-").replace("-", "$&")', '"A$&B"'],
    ['{"__proto__": 1, 2: {"$from": "x"}}', '{"2":{"$from":"x"},"__proto__":1}'],
  ])('%s', (text, expected) => {
    expect(stringifyJson(evaluateText(text))).toBe(expected);
  });
});

describe('errors', () => {
  it.each([
    ['1 +\n  * 2', 'Syntax error: Unexpected token: MULTIPLY', 2, 3],
    ['1 + rond(2)', 'Unknown function "rond"', 1, 5],
    ['"a".size(1)', 'size() has no overload with an argument count of 2', 1, 5],
    ['1 + 2 / 0', 'Division by zero', 1, 5],
    ['1 + order.total', '"order.total" has no value', 1, 5],
    ['order.lines.map(x, x.tax)', 'The map has no "tax"', 1, 22],
    ['"a" + 1', '"+" does not apply to string and number', 1, 1],
    ['true && 1', 'Expected a bool, not number', 1, 9],
    ['order.?a == 1', 'An optional cannot be compared with a value', 1, 1],
    ['huge + 1', 'A number has more than 400 digits before or after the decimal point', 1, 1],
    ['1 + 1e-999999999999', 'A number has more than 400 digits before or after the decimal point', 1, 5],
    ['1e300 * 1e300', 'A number has more than 400 digits before or after the decimal point', 1, 1],
    ['timestamp("2030-02-30")', 'The string is not an ISO 8601 date or time, such as "2030-01-31T12:00:00Z"', 1, 1],
    [String.raw`"aa".matches("(a)\\1")`, 'The pattern is not a valid regular expression', 1, 1],
  ])('%s', (text, detail, line, column) => {
    expect(captureError(text)).toBe(`${detail} (line ${line}, column ${column} of the expression).`);
  });
});

it('lists the free variables of every branch, with their constant paths', () => {
  const { variableUses } = compileExpression('true ? steps["a-b"].rows[0][k] : [1].map(steps, steps + item.?n)');
  expect(variableUses).toEqual([
    { name: 'steps', path: ['a-b', 'rows', '0'], offset: 7, isOptional: false },
    { name: 'k', path: [], offset: 28, isOptional: false },
    { name: 'item', path: ['n'], offset: 56, isOptional: true },
  ]);
});

it('compiles a text once', () => {
  expect(compileExpression('1 + 1')).toBe(compileExpression('1 + 1'));
});
