import { parseModelReply } from './reply.ts';

const FIELDS = { sql: "SELECT '```' AS fence", explanation: 'Why.' };
const SIMPLE_FIELDS = { sql: 'SELECT 1', explanation: 'Why.' };

it.each([
  ['alone', JSON.stringify(FIELDS), FIELDS],
  ['in a fence', `Here:\n\`\`\`json\n${JSON.stringify(SIMPLE_FIELDS)}\n\`\`\``, SIMPLE_FIELDS],
  ['surrounded by prose', `Sure! ${JSON.stringify(SIMPLE_FIELDS)} Anything else?`, SIMPLE_FIELDS],
  ['after a reasoning block', `<think>\n{"sql": "no"}\n</think>\n${JSON.stringify(FIELDS)}`, FIELDS],
  [
    'after reasoning with no opening tag',
    `Try \`\`\`{"sql": "no"}\`\`\`\n</think>\n${JSON.stringify(SIMPLE_FIELDS)}`,
    SIMPLE_FIELDS,
  ],
  [
    'that has a closing tag in a string',
    JSON.stringify({ ...SIMPLE_FIELDS, sql: "SELECT '</think>'" }),
    { sql: "SELECT '</think>'" },
  ],
])('finds the object %s', (_description, content, fields) => {
  expect(parseModelReply(content)).toMatchObject({ fields, explanation: 'Why.' });
});

it('uses a code block as the draft, and the surrounding text as the explanation', () => {
  const code = `SELECT JSON_VALUE('{"a": 1}', '$.a')`;

  expect(parseModelReply(`This reads it:\n\`\`\`sql\n${code}\n\`\`\`\nDone.`)).toEqual({
    code,
    explanation: 'This reads it: Done.',
  });
});

it('returns no draft from an unterminated reasoning block', () => {
  expect(parseModelReply(`<think>Perhaps ${JSON.stringify(SIMPLE_FIELDS)}`)).toEqual({ code: '', explanation: '' });
});
