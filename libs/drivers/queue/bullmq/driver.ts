import type { Driver } from '#connector';

export const bullMqDriver: Driver = {
  type: 'Queue',
  subType: 'BullMQ',
  defaultConcurrency: 200,
  acceptsConnectionString: (template) => /^\s*rediss?:\/\//i.test(template),
  open: async (config, limits) => new (await import('./connector.ts')).BullMqConnector(config, limits),
};
