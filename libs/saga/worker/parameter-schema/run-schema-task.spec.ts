import { runSchemaTask } from './run-schema-task.ts';

const listDetails = ({ issues }: ReturnType<typeof runSchemaTask>) =>
  issues.map(({ pointer, detail }) => `${pointer} ${detail}`);
/** Validates the JSON text `value` as the parameter `x`. */
const validateValue = (schema: string, value: string) =>
  listDetails(runSchemaTask({ schemaText: `{"properties":{"x":${schema}}}`, parametersText: `{"x":${value}}` }));

describe('a schema', () => {
  it.each([
    [{ type: 'array' }, '/type', 'its "type" must be "object"'],
    [{ requred: ['a'] }, '', 'unknown keyword: "requred"'],
    [{ properties: { a: { minimum: 'one' } } }, '/properties/a/minimum', '"/properties/a/minimum" must be number'],
    [{ properties: { a: { format: 'emial' } } }, '', 'unknown format "emial"'],
    [{ properties: { a: { pattern: '(' } } }, '', 'Invalid regular expression'],
    [{ $ref: 'https://example.invalid/a.json' }, '', 'the "$ref" to "https://example.invalid/a.json" is not inside'],
    [{ $schema: 'https://example.invalid/meta' }, '/$schema', '"$schema" must be'],
    [{ $async: true }, '/$async', 'unknown keyword'],
    [{ $ref: '#' }, '', 'exceeded the call stack'],
    [{ properties: { a: { type: 'string', default: 1 } } }, '/properties/a/default', '"a" must be string'],
  ])('is rejected: %j', (schema, pointer, detail) => {
    expect(runSchemaTask({ schemaText: JSON.stringify(schema) }).issues).toMatchObject([
      { pointer, detail: expect.stringContaining(detail) },
    ]);
  });

  it.each([
    { type: 'object', required: ['a'], properties: { a: { type: ['string', 'null'], format: 'date' } } },
    { $schema: 'http://json-schema.org/draft-07/schema#', properties: { a: { items: [{ type: 'string' }] } } },
    { properties: { mode: { default: 'b' } }, anyOf: [{ properties: { mode: { const: 'a' } } }, { required: ['b'] }] },
    { anyOf: [{ properties: { a: { default: 1 } } }] },
  ])('is accepted: %j', (schema) => {
    expect(runSchemaTask({ schemaText: JSON.stringify(schema) })).toEqual({ issues: [] });
  });
});

it('reports every issue with its pointer, and suggests the closest name', () => {
  const schemaText = JSON.stringify({
    required: ['sku', 'constructor'],
    additionalProperties: false,
    properties: { sku: { description: 'A stock code.' }, lines: { items: { enum: ['a', 1] } } },
  });

  expect(runSchemaTask({ schemaText, parametersText: '{"skuu":1,"lines":[1,2]}' }).issues).toMatchObject([
    { code: 'INVALID_FIELD', pointer: '/sku', detail: 'The parameter "sku" is required.', hint: 'A stock code.' },
    { code: 'INVALID_FIELD', pointer: '/constructor' },
    { code: 'UNKNOWN_FIELD', pointer: '/skuu', hint: 'Did you mean "sku"?' },
    { code: 'INVALID_FIELD', pointer: '/lines/1', detail: 'The parameter "lines.1" must be "a" or 1.' },
  ]);
});

it('adds defaults at any depth, and keeps every digit of parameters and defaults', () => {
  const schemaText = `{"properties":{"account":{"default":9007199254740993},"lines":{"items":{"$ref":"#/$defs/line"}}},
    "$defs":{"line":{"properties":{"rate":{"default":0.12345678901234567890123,"maximum":1}}}}}`;

  expect(runSchemaTask({ schemaText, parametersText: '{"id":1234567890123456789,"lines":[{}]}' })).toEqual({
    issues: [],
    parametersText:
      '{"id":1234567890123456789,"lines":[{"rate":0.12345678901234567890123}],"account":9007199254740993}',
  });
});

it.each([
  ['{"multipleOf":0.01}', '19.99', undefined],
  ['{"multipleOf":0.01}', '19.991', 'must be a multiple of 0.01'],
  ['{"multipleOf":2}', '123456789012345678901234567891', 'must be a multiple of 2'],
  ['{"type":"integer","maximum":9223372036854775807}', '9223372036854775807', undefined],
  ['{"maximum":9223372036854775807}', '9223372036854775808', 'must be at most 9223372036854775807'],
  ['{"exclusiveMinimum":0}', '-9223372036854775807', 'must be greater than 0'],
  ['{"type":"integer"}', '1.00000000000000000001', 'must be integer'],
  ['{"const":9007199254740993}', '9007199254740993.0', undefined],
  ['{"const":9007199254740993}', '9007199254740992', 'must be 9007199254740993'],
  ['{"uniqueItems":true}', '[1234567890123456789,1234567890123456788]', undefined],
])('compares exactly: %s with %s', (schema, value, requirement) => {
  expect(validateValue(schema, value)).toEqual(requirement ? [`/x The parameter "x" ${requirement}.`] : []);
});

it('reports no issue that depends on an unresolved value', () => {
  const schemaText = JSON.stringify({
    properties: {
      amount: { type: 'number' },
      note: { type: 'string' },
      payer: { anyOf: [{ properties: { id: { type: 'integer' } } }, { required: ['email'] }] },
    },
  });
  const parametersText = '{"amount":null,"note":1,"payer":{"id":null}}';

  expect(
    listDetails(runSchemaTask({ schemaText, parametersText, unresolvedPointers: ['/amount', '/payer/id'] })),
  ).toEqual(['/note The parameter "note" must be string.']);
});

it('interrupts a backtracking pattern at the timeout, and validates the next value', () => {
  const schemaText = '{"properties":{"x":{"pattern":"^(a+)+$"}}}';
  runSchemaTask({ schemaText });

  expect(listDetails(runSchemaTask({ schemaText, parametersText: `{"x":"${'a'.repeat(40)}!"}` }, 50))).toEqual([
    ' Validation against parameterSchema took longer than 50 ms.',
  ]);
  expect(runSchemaTask({ schemaText, parametersText: '{"x":"aa"}' })).toEqual({ issues: [] });
});
