import * as fc from 'fast-check';
import { ExactNumber, measureJson, NestingError, parseJson, stringifyJson, stringifyJsonInChunks } from '#json';

it.each(['9007199254740993', '-1234567890123456789012345678.0123456789', '1e400', '0.1000000000000000055511'])(
  'keeps every digit of %s',
  (number) => {
    const text = `{"alone":${number},"listed":[1,${number}],"quoted":":${number}"}`;

    expect(stringifyJson(parseJson(text))).toBe(text);
    expect(parseJson(number)).toEqual(new ExactNumber(number));
  },
);

it('reads any other value as JSON.parse does, also beside an exact number', async () => {
  await fc.assert(
    fc.property(fc.json(), (json) => {
      const text = `[${json},9007199254740993]`;
      expect(stringifyJson(parseJson(text))).toBe(text);
    }),
    { seed: 1, numRuns: 500 },
  );
});

it('keeps __proto__ as a plain key', () => {
  const text = '{"__proto__":{"id":9007199254740993}}';

  expect(stringifyJson(parseJson(text))).toBe(text);
});

it('rejects nesting deeper than maxDepth', () => {
  expect(parseJson('[[1]]', 2)).toEqual([[1]]);
  expect(() => parseJson('['.repeat(100_000) + ']'.repeat(100_000), 100)).toThrow(NestingError);
});

it('reads a string of millions of escapes beside an exact number', () => {
  const text = `["${'\\n'.repeat(5_000_000)}",9007199254740993]`;

  expect(stringifyJson(parseJson(text)) === text).toBe(true);
});

it.each(['{9007199254740993:1}', '[09007199254740993]', '[9007199254740993.]', '[9007199254740993,]', '[1e400e1]'])(
  'throws the syntax error of JSON.parse for %s',
  (text) => {
    const getMessage = (parse: (text: string) => unknown) => {
      try {
        return parse(text);
      } catch (error) {
        return (error as Error).message;
      }
    };

    expect(getMessage(parseJson)).toBe(getMessage(JSON.parse));
  },
);

it.each([
  ['[1,2.5,"[{:",null]', 1],
  ['[[],{}]', 3],
  ['[{"a":1,"b":2},{"a":3,"b":4}]', 5],
  ['[{"a":1,"b":2},{"b":3,"a":4}]', 7],
  ['[{"34":1},{"34":1}]', 5],
  ['[9007199254740993,1e400,1e40]', 3],
])('counts the nodes of %s as %i', (text, nodeCount) => {
  expect(measureJson(text).nodeCount).toBe(nodeCount);
});

it('writes the same text in chunks as in one string', async () => {
  await fc.assert(
    fc.property(fc.jsonValue(), fc.nat(4), (json, splitDepth) => {
      const value = { json, absent: undefined, exact: [new ExactNumber('1e400')], long: 'x'.repeat(70_000) };
      expect([...stringifyJsonInChunks(value, splitDepth)].join('')).toBe(stringifyJson(value));
    }),
    { seed: 1, numRuns: 100 },
  );
});
