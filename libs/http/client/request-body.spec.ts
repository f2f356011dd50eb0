import { parseJson } from '#json';
import { encodeRequestBody } from './request-body.ts';

const FORM = 'application/x-www-form-urlencoded';

it.each([
  [FORM, '{"metadata": {"rental": 7}, "coupon": null}', 'metadata[rental]=7&coupon='],
  [FORM, '{"items": [{"id": "a"}, {"tags": [1, null]}]}', 'items[0][id]=a&items[1][tags][0]=1&items[1][tags][1]='],
  [FORM, '{"tag": ["a", "b"], "none": [], "empty": {}, "paid": true}', 'tag=a&tag=b&paid=true'],
  [FORM, '{"a&b": {"c=d": "Köln +\\n"}}', 'a%26b[c%3Dd]=K%C3%B6ln+%2B%0A'],
  [FORM, '{"id": 9007199254740993, "ids": [9007199254740993]}', 'id=9007199254740993&ids=9007199254740993'],
  [FORM, '"a=1&b=2"', 'a=1&b=2'],
  [`${FORM}; charset=ISO-8859-1`, '{"city": "Köln"}', 'city=K%F6ln'],
  ['application/x-ndjson', '"{\\"a\\":1}\\n"', '{"a":1}\n'],
  ['application/x-ndjson', '[{"a": 1}, {"a": 2}]', '{"a":1}\n{"a":2}\n'],
  ['application/jsonl', '{"a": 1}', '{"a":1}\n'],
  ['application/json-seq', '"\\u001e1\\n"', '\u001e1\n'],
  ['text/plain; format=json', '"text"', 'text'],
  ['application/json', '"text"', '"text"'],
  ['Application/Merge-Patch+JSON; charset=utf-8', '"text"', '"text"'],
])('encodes a body of type %s from %s', (contentType, json, expected) => {
  expect(String(encodeRequestBody(parseJson(json), contentType))).toBe(expected);
});

it('encodes text in the charset of the content type', () => {
  expect(encodeRequestBody('Köln', 'text/xml; charset=ISO-8859-1')).toEqual(Buffer.from([0x4b, 0xf6, 0x6c, 0x6e]));
});

it.each([
  ['text/xml; charset=ISO-8859-1', 'Łódź', /charset/],
  [FORM, { metadata: { 'a][b': 1 } }, /"a]\[b" is empty or contains a bracket/],
])('rejects a body that %s cannot represent', (contentType, body, expectedError) => {
  expect(() => encodeRequestBody(body, contentType)).toThrow(expectedError);
});
