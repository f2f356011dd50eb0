import { Batcher } from './batcher.ts';

it('batches items added in the same tick, up to maxItems and maxSize', async () => {
  const batches: number[][] = [];
  const batcher = new Batcher((items: number[]) => Promise.resolve((batches.push(items), items.map(String))), {
    maxItems: 3,
    maxSize: 10,
    getSize: (item) => item,
  });

  expect(await Promise.all([1, 2, 3, 4, 20, 5].map((item) => batcher.add(item)))).toEqual([
    '1',
    '2',
    '3',
    '4',
    '20',
    '5',
  ]);
  expect(batches).toEqual([[1, 2, 3], [4, 20], [5]]);
});

it('starts a new batch at a repeated key', async () => {
  const batches: string[][] = [];
  const batcher = new Batcher((items: string[]) => Promise.resolve((batches.push(items), items)), {
    maxItems: 10,
    getKey: (item) => item[0]!,
  });

  await Promise.all(['a1', 'b1', 'a2', 'c1', 'c2'].map((item) => batcher.add(item)));

  expect(batches).toEqual([['a1', 'b1'], ['a2', 'c1'], ['c2']]);
});

it('rejects only the item that caused the error', async () => {
  const send = (items: number[]) => (items.includes(2) ? Promise.reject(new Error('Bad row')) : Promise.resolve(items));
  const batcher = new Batcher(send, { maxItems: 10, isItemError: () => true });

  const results = await Promise.allSettled([1, 2, 3].map((item) => batcher.add(item)));

  expect(results.map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'fulfilled']);
});
