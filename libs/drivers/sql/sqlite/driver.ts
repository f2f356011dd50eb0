import type { Driver } from '#connector';

export const sqliteDriver: Driver = {
  type: 'Rdbms',
  subType: 'SQLite',
  defaultConcurrency: 20,
  acceptsConnectionString: (template) =>
    /^\s*sqlite:\/\/|(?:^|;)\s*data source\s*=[^;]*\.(?:db|sqlite)3?["']?\s*(?:;|$)/i.test(template),
  async open(config, limits) {
    const { openMultiStatementConnector } = await import('../multi-statement/connector.ts');
    const { createSqliteDialect } = await import('./dialect.ts');
    return openMultiStatementConnector(createSqliteDialect(config), config, limits);
  },
};
