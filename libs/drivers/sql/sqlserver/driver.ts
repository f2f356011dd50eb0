import type { Driver } from '#connector';

export const sqlServerDriver: Driver = {
  type: 'Rdbms',
  subType: 'SQLServer',
  defaultConcurrency: 20,
  acceptsConnectionString: (template) =>
    /^\s*(?:sqlserver|mssql):\/\/|(?:^|;)\s*(?:initial catalog|trust ?server ?certificate)\s*=/i.test(template),
  async open(config, limits) {
    const { openMultiStatementConnector } = await import('../multi-statement/connector.ts');
    const { createSqlServerDialect } = await import('./dialect.ts');
    return openMultiStatementConnector(createSqlServerDialect(config), config, limits);
  },
};
