import type { Driver } from '#connector';

export const restDriver: Driver = {
  type: 'Rest',
  defaultConcurrency: 1000,
  acceptsConnectionString: () => true,
  open: async (config, limits) => new (await import('./rest-connector.ts')).RestConnector(config, limits),
};
