import type { Driver } from '#connector';

export const soapDriver: Driver = {
  type: 'Soap',
  defaultConcurrency: 1000,
  acceptsConnectionString: () => true,
  open: async (config, limits) => new (await import('./soap-connector.ts')).SoapConnector(config, limits),
};
