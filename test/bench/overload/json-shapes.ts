import assert from 'node:assert/strict';
import type { Environment } from './environment.ts';

const BODY_BYTES = 16_000_000;
const CALL = '"id":"call","operation":"restcall","dataSource":"sink","actionUrl":"/call"';

const repeatItem = (item: string, count = Math.floor(BODY_BYTES / (item.length + 1))) => `${item},`.repeat(count);
const buildSaga = (actionBody: string, parameters = '{}') =>
  `{"parameters":${parameters},"steps":[{${CALL},"actionBody":${actionBody}}]}`;
const buildKeys = (count: number) => Array.from({ length: count }, (_, index) => `"k${index.toString(36)}":1`);

/** Bodies near the limits that are expensive to parse, plan or send, with the expected HTTP status. */
export const JSON_SHAPES = {
  'small numbers and one 19-digit integer': [200, () => buildSaga(`[${repeatItem('1')}1234567890123456789]`)],
  '19-digit integers': [200, () => buildSaga(`[${repeatItem('1234567890123456789')}1]`)],
  'a million empty objects': [200, () => buildSaga(`[${repeatItem('{}', 1_000_000)}1]`)],
  'a million keys': [200, () => buildSaga(`{${buildKeys(1_000_000).join()}}`)],
  'objects with numeric keys': [200, () => buildSaga(`[${repeatItem('{"34":1}', 500_000)}1]`)],
  'escaped characters': [200, () => buildSaga(`"€${'\\n'.repeat(BODY_BYTES / 2)}"`)],
  'five million empty objects': [422, () => buildSaga(`[${repeatItem('{}')}1]`)],
  'a million unknown fields': [422, () => `{"steps":[],${buildKeys(1_000_000).join()}}`],
  'references that expand to 100 GB': [
    422,
    () => buildSaga(`[${repeatItem('{"$from":"parameters.text"}', 100_000)}1]`, `{"text":"${'x'.repeat(1_000_000)}"}`),
  ],
} as const;

/** Sends the body of 8 million numbers `2 * scale` times at once, and then each other shape once. */
export async function runJsonShapes({ post, readMaxEventLoopDelayMs }: Environment, scale: number) {
  const lines = [];
  for (const [index, [name, [expectedStatus, buildBody]]] of Object.entries(JSON_SHAPES).entries()) {
    const body = Buffer.from(buildBody());
    await readMaxEventLoopDelayMs();
    const responses = await Promise.all(
      Array.from({ length: index === 0 ? 2 * scale : 1 }, () => post('/api/sagas', body)),
    );
    for (const { status, text } of responses) assert.equal(status, expectedStatus, `${name}: ${text.slice(0, 500)}`);
    lines.push(
      `  ${responses.length} × ${name}: ${expectedStatus}, ${(await readMaxEventLoopDelayMs()).toFixed(0)} ms`,
    );
  }
  // A repeated `sagaId` makes the node compare the two bodies.
  const repeatedBody = Buffer.from(`{"sagaId":"repeated",${JSON_SHAPES['a million keys'][1]().slice(1)}`);
  await post('/api/sagas', repeatedBody);
  await readMaxEventLoopDelayMs();
  assert.equal((await post('/api/sagas', repeatedBody)).status, 200);
  lines.push(`  1 × a million keys, submitted again: 200, ${(await readMaxEventLoopDelayMs()).toFixed(0)} ms`);
  return `status and longest event loop delay for each body\n${lines.join('\n')}\n `;
}
