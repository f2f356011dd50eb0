import { IsIntegerInRange, validateDto } from '#http/server';
import type { Json } from '#json';

/** A source's `options.rateLimit`: at most `limit` requests in any period of `intervalMs`, over all nodes. */
export class RateLimit {
  @IsIntegerInRange(1, 100_000) limit!: number;
  @IsIntegerInRange(1, 24 * 3_600_000) intervalMs!: number;
}

export function parseRateLimit(input: Json | undefined): RateLimit | undefined {
  return input === undefined || input === null ? undefined : validateDto(RateLimit, input, '/options/rateLimit');
}
