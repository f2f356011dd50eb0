import type { Driver } from '#connector';

export const mongoDriver: Driver = {
  type: 'NoSql',
  subType: 'MongoDB',
  defaultConcurrency: 20,
  acceptsConnectionString: (template) => /^\s*mongodb(?:\+srv)?:\/\//i.test(template),
  open: async (config, limits) => new (await import('./connector.ts')).MongoConnector(config, limits),
};
