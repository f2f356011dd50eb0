import type { DuckDBInstance } from '@duckdb/node-api';

/** In DuckDB 2.0.1, this optimizer causes an internal error in some nested subqueries that read a CTE. */
const DISABLED_OPTIMIZER = 'projection_pullup';

/** Opens an in-memory DuckDB that loads no extensions. The library is large, so the first call imports it. */
export async function openDuckDb(options: Readonly<Record<string, string>>): Promise<DuckDBInstance> {
  const { DuckDBInstance } = await import('@duckdb/node-api');
  return DuckDBInstance.create(':memory:', {
    autoinstall_known_extensions: 'false',
    autoload_known_extensions: 'false',
    disabled_optimizers: DISABLED_OPTIMIZER,
    ...options,
  });
}
