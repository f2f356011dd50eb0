import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';

export type SeededRandom = ReturnType<typeof createSeededRandom>;

export function createSeededRandom(seed: number) {
  const generator = xoroshiro128plus(seed);
  // Adjacent seeds produce similar first values, so skip ahead.
  generator.jump();
  const nextFloat = () => uniformFloat64(generator);
  const nextInt = (limit: number) => Math.floor(nextFloat() * limit);
  return {
    nextFloat,
    nextInt,
    nextBoolean: (probability: number) => nextFloat() < probability,
    pickItem: <T>(items: readonly T[]): T => items[nextInt(items.length)]!,
    removeItem: <T>(items: T[]): T => items.splice(nextInt(items.length), 1)[0]!,
  };
}
