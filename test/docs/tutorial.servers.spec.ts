import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { ADMIN_KEY } from '../support/fabric.ts';
import { useStack } from '../support/stack.ts';
import { listCodeBlocks } from './manual.ts';

const stack = useStack();

it('runs the commands of the tutorial and receives the documented responses', async () => {
  const database = await stack.createDatabase('');
  const env = {
    PATH: process.env.PATH,
    KIWI_URL: stack.fabric.url,
    KIWI_API_KEY: ADMIN_KEY,
    LIBRARY_URL: database.url,
  };
  const [postFunction, ...blocks] = listCodeBlocks('docs/tutorial.md').filter(({ language }) => language !== 'text');

  let stdout = '';
  const actualResponses = [];
  for (const { language, text } of blocks) {
    if (language === 'json') actualResponses.push(JSON.parse(stdout));
    else ({ stdout } = await promisify(execFile)('sh', ['-ec', postFunction!.text + text], { env }));
  }

  expect(actualResponses).toMatchObject(
    blocks.filter(({ language }) => language === 'json').map(({ text }) => JSON.parse(text)),
  );
  expect(await database.dump()).toEqual({
    'public.books': ['(0-441-17271-7,1)'],
    'public.loans': ['(1,0-441-17271-7,returned)'],
  });
});
