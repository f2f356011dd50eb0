import { parseJson, stringifyJson } from '#client';
import { formatYaml, parseYamlDocuments } from './yaml.ts';

const parseToJson = (text: string) => stringifyJson(parseYamlDocuments(text, 'a.yaml').map(({ value }) => value));

it('keeps every digit of a number, and reads dates and "no" as text', () => {
  expect(
    parseToJson('{ id: 9007199254740993, price: 0.12345678901234567890123, day: 2030-01-31, country: no, 7: x }'),
  ).toBe('[{"7":"x","id":9007199254740993,"price":0.12345678901234567890123,"day":"2030-01-31","country":"no"}]');
});

it('expands aliases and merge keys, and skips empty documents', () => {
  expect(parseToJson('---\n# comment\n---\na: &retry { attempts: 3 }\nb: { <<: *retry, backoffMs: 5 }\n---\n')).toBe(
    '[{"a":{"attempts":3},"b":{"attempts":3,"backoffMs":5}}]',
  );
});

it.each([
  ['a: 1\na: 2', 'a.yaml:2: This is not valid YAML. Map keys must be unique.'],
  ['a: 1\nzip: 01234', 'a.yaml:2: 01234 is not a JSON number. If it is text, put it in quotes.'],
  ['a: .inf', 'a.yaml:1: .inf is not a JSON number. If it is text, put it in quotes.'],
  ['a: !secret x', 'a.yaml:1: This is not valid YAML. Unresolved tag: !secret.'],
  ['a: &loop\n  b: *loop', "a.yaml:2: The alias *loop must follow the end of its anchor's value."],
])('rejects %j with its line', (text, message) => {
  expect(() => parseYamlDocuments(text, 'a.yaml')).toThrow(new Error(message));
});

it('formats a value so that it parses to the same value', () => {
  const json = String.raw`{"id":9007199254740993,"price":0.12345678901234567890123,"zip":"01234","<<":{"a":"null"},"sql":" a\n#b\n","empty":[]}`;

  expect(parseToJson(formatYaml(parseJson(json)))).toBe(`[${json}]`);
});

it('finds the line of a JSON Pointer, or of its nearest ancestor', () => {
  const [, document] = parseYamlDocuments(
    'a: 1\n---\nname: x\nsteps:\n  - id: a\n  - id: b\n    a/b:\n      1\n',
    'a.yaml',
  );

  const lines = ['', '/steps', '/steps/1/a~1b', '/steps/1/table', '/steps/5'].map((pointer) =>
    document!.findLine(pointer),
  );

  expect(lines).toEqual([3, 4, 7, 6, 4]);
});
