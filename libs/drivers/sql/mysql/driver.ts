import type { Driver } from '#connector';

export const mysqlDriver: Driver = {
  type: 'Rdbms',
  subType: 'MySQL',
  defaultConcurrency: 20,
  acceptsConnectionString: (template) => /^\s*(?:mysql|mariadb):\/\//i.test(template),
  async open(config, limits) {
    const { openMultiStatementConnector } = await import('../multi-statement/connector.ts');
    const { createMysqlDialect } = await import('./dialect.ts');
    return openMultiStatementConnector(createMysqlDialect(config), config, limits);
  },
};
