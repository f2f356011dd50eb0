import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { Cpu, Network } from 'lucide-react';
import type { ReactNode } from 'react';
import { parseJsonAsWritten, type QueryResult, stringifyJson } from '#client';
import { Code } from '../code/code.tsx';
import { api } from '../shell/session.ts';
import { useDebounced } from '../ui/hooks.ts';
import { Loaded } from '../ui/loaded.tsx';
import { EmptyState } from '../ui/notice.tsx';
import { FetchList, SpanWaterfall } from './fetches.tsx';
import type { Statement } from './query-runner.ts';

/**
 * Shows the plan of `statement`. If `result`, the result of that same statement, is set, also shows the duration of
 * each fetch.
 */
export function ExecutionPlan({ statement, result }: { statement: Statement; result?: QueryResult }): ReactNode {
  const debouncedStatement = useDebounced(stringifyJson(statement));
  const { sql, parameters } = parseJsonAsWritten(debouncedStatement) as unknown as Statement;
  const plan = useQuery({
    queryKey: ['explain', debouncedStatement],
    queryFn: ({ signal }) => api.explain(sql, parameters, { signal }),
    placeholderData: keepPreviousData,
    enabled: sql.trim() !== '',
  });
  const loggedQuery = useQuery({
    queryKey: ['query', result?.requestId],
    queryFn: () => api.getQuery(result!.requestId),
    enabled: result !== undefined,
  });
  if (sql.trim() === '') {
    return (
      <EmptyState icon={Network} title="Write a query to see its plan">
        It shows the request for each source, and fetches nothing.
      </EmptyState>
    );
  }
  return (
    <Loaded query={plan}>
      {({ sourceSummaries, engineSql }) => (
        <>
          {loggedQuery.data && <SpanWaterfall spans={loggedQuery.data.timeline} />}
          <FetchList fetches={result?.sourceSummaries ?? sourceSummaries} />
          <div className="stack padded fetch">
            <div className="row">
              <Cpu className="muted" />
              <strong>Engine</strong>
              <span className="muted">runs this over the fetched rows</span>
            </div>
            <Code label="Engine’s statement" text={engineSql} language="sql" />
          </div>
        </>
      )}
    </Loaded>
  );
}
