import type { Driver } from '#connector';

export const postgresDriver: Driver = {
  type: 'Rdbms',
  subType: 'PostgreSQL',
  defaultConcurrency: 20,
  acceptsConnectionString: (template) => /^\s*postgres(?:ql)?:\/\/|(?:^|;)\s*host\s*=/i.test(template),
  async open(config, limits) {
    const { PostgresConnector } = await import('./connector.ts');
    return new PostgresConnector(config, limits);
  },
};
