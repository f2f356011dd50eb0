import type { Connector } from '#connector';
import { planNeighbourSearch } from './neighbours.ts';
import { getVectorComparison, hasVectors, withScoreColumn } from './tables.ts';

/**
 * Wraps a PostgreSQL connector, adding vector search and a `score` column to each table that has vectors. Writes are
 * unchanged.
 */
export function withVectorSearch(postgres: Connector): Connector {
  const reader = postgres.reader!;
  return {
    publicConfig: postgres.publicConfig,
    location: postgres.location,
    writer: postgres.writer,
    reader: {
      planScan: (request) => planNeighbourSearch(request, reader) ?? reader.planScan(request),
      // A pushed-down join or grouping would read all rows of a searched table, not only the nearest neighbours.
      canPushDown: (query) => !query.tables.some(({ table }) => hasVectors(table)) && reader.canPushDown!(query),
    },
    testConnection: () => postgres.testConnection(),
    discoverTables: async () => (await postgres.discoverTables()).map(withScoreColumn),
    listBaseTables: () => postgres.listBaseTables!(),
    async describeTable(sourceName, kind, declaration) {
      const schema = await postgres.describeTable(sourceName, kind);
      if (!schema || kind !== 'Table') return schema;
      const table = withScoreColumn(schema);
      // Validates the capability's options.
      getVectorComparison(table, declaration?.options ?? {});
      return table;
    },
    close: () => postgres.close(),
  };
}
