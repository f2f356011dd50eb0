import type { Driver } from '#connector';

export const redisDriver: Driver = {
  type: 'NoSql',
  subType: 'Redis',
  defaultConcurrency: 20,
  acceptsConnectionString: (template) => /^\s*rediss?:\/\//i.test(template),
  open: async (config, limits) => new (await import('./connector.ts')).RedisConnector(config, limits),
};
