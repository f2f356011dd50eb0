import { findEqualityKeyConverter } from './value-keys.ts';

describe('the join key of a decimal', () => {
  const toKey = findEqualityKeyConverter('decimal', 'long')!;

  it('is equal for equal values of different scales', () => {
    const texts = ['10', '10.0', '10.00', '1', '1.0', '100', '-10', '0.10', '0.1', '0', '0.00'];

    expect([...Map.groupBy(texts, toKey).values()]).toEqual([
      ['10', '10.0', '10.00'],
      ['1', '1.0'],
      ['100'],
      ['-10'],
      ['0.10', '0.1'],
      ['0', '0.00'],
    ]);
  });

  it('is a string, because the bigint keys of all multiples of 2^26 collide in a Map', () => {
    expect(typeof toKey(String(2 ** 26))).toBe('string');
  });
});
