import { keepPreviousData, useQuery, type UseQueryResult } from '@tanstack/react-query';
import type { QueryOf, SagaCounts, SagaStatus } from '#client';
import { api } from '../shell/session.ts';

export type Period = NonNullable<QueryOf<'GET /api/saga-counts'>['period']>;

export const PERIODS: readonly { period: Period; label: string; hours: number }[] = [
  { period: '1h', label: 'Last hour', hours: 1 },
  { period: '24h', label: 'Last 24 hours', hours: 24 },
  { period: '7d', label: 'Last 7 days', hours: 7 * 24 },
  { period: '30d', label: 'Last 30 days', hours: 30 * 24 },
];

export const FAILURE_STATUSES: readonly SagaStatus[] = [
  'compensating',
  'compensated',
  'compensated_with_gaps',
  'needs_attention',
];
export const SAGA_STATUSES: readonly SagaStatus[] = ['succeeded', 'running', ...FAILURE_STATUSES];

export function sumCounts({ buckets }: Pick<SagaCounts, 'buckets'>, statuses: readonly SagaStatus[]): number {
  return buckets.flatMap(({ counts }) => statuses.map((status) => counts[status])).reduce((a, b) => a + b, 0);
}

export function useSagaCounts(period: Period): UseQueryResult<SagaCounts> {
  return useQuery({
    queryKey: ['counts', period],
    queryFn: () => api.countSagas(period),
    placeholderData: keepPreviousData,
    refetchInterval: 10_000,
  });
}
