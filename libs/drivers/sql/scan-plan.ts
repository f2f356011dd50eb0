import {
  type Estimate,
  type FetchContext,
  type FetchSummary,
  findByName,
  listInputs,
  type ScanPlan,
  type ScanRequest,
} from '#connector';
import type { JsonObject } from '#json';
import { SourceError } from '../base/errors.ts';
import { type ScanDialect, buildTableSelect } from './select.ts';
import { buildPushdownSelect } from './pushdown-select.ts';

export const MAX_QUERY_CONNECTIONS = 8;

interface ReadExecutors {
  select(sql: string, context: FetchContext): Promise<FetchSummary>;
  readonly estimate?: (sql: string, context: Pick<FetchContext, 'signal' | 'deadline'>) => Promise<Estimate>;
  call(inputs: JsonObject, context: FetchContext): Promise<FetchSummary>;
}

/** Builds the `ScanPlan` of a table scan, a pushed-down query or a procedure call. */
export function planRead(request: ScanRequest, dialect: ScanDialect, executors: ReadExecutors): ScanPlan {
  if (request.kind === 'Table') {
    const { pushdownQuery } = request;
    const { sql, filters, isPaged } = pushdownQuery
      ? buildPushdownSelect(pushdownQuery, request, dialect)
      : buildTableSelect(request, dialect);
    const { estimate } = executors;
    return {
      statement: sql,
      filters,
      isProjected: true,
      isPaged,
      fetch: (context) => executors.select(sql, context),
      estimate: estimate && ((context) => estimate(sql, context)),
    };
  }
  const inputs = listInputs(request);
  const namedArguments = Object.keys(inputs).map((name) => `${name} => @${name}`);
  return {
    statement: `${request.table.sourceName}(${namedArguments.join(', ')})`,
    filters: [],
    isProjected: false,
    isPaged: false,
    fetch: (context) => executors.call(inputs, context),
  };
}

/** Returns the index of each requested column among `resultColumns`, the columns that a procedure returns. */
export function getColumnIndexes(
  { table, columns }: Pick<ScanRequest, 'table' | 'columns'>,
  resultColumns: readonly { readonly name: string }[],
): number[] {
  return columns.map(({ name }) => {
    const resultColumn = findByName(resultColumns, name);
    if (resultColumn) return resultColumns.indexOf(resultColumn);
    throw new SourceError('rejected', `${table.sourceName} returns no column "${name}".`);
  });
}
