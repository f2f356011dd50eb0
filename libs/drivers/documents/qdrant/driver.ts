import type { Driver } from '#connector';

export const qdrantDriver: Driver = {
  type: 'VectorDb',
  subType: 'Qdrant',
  defaultConcurrency: 20,
  acceptsConnectionString: (template) => /^\s*https?:\/\//i.test(template),
  open: async (config, limits) => new (await import('./connector.ts')).QdrantConnector(config, limits),
};
