import type { ReactNode } from 'react';
import type { SagaSummary } from '#client';
import { formatDuration } from '#client/formatting';
import { Link, buildUrl } from '../shell/router.ts';
import { getTeamParameter } from '../shell/session.ts';
import { RelativeTime } from '../ui/page.tsx';
import { StatusBadge } from '../ui/status.tsx';
import { Table } from '../ui/table.tsx';
import { listTeamColumns } from './team-column.ts';

export function SagaTable({ label, sagas }: { label: string; sagas: readonly SagaSummary[] }): ReactNode {
  return (
    <Table
      label={label}
      rows={sagas}
      getRowKey={({ sagaId, team }) => `${team}/${sagaId}`}
      columns={[
        {
          title: 'Saga',
          kind: 'name',
          renderCell: ({ sagaId, team }) => (
            <Link className="row-link mono" to={buildUrl('sagas', sagaId, { team: getTeamParameter(team) })}>
              {sagaId}
            </Link>
          ),
        },
        ...listTeamColumns(sagas),
        { title: 'Status', renderCell: ({ status }) => <StatusBadge status={status} /> },
        {
          title: 'Name',
          kind: 'name',
          renderCell: ({ name, erased }) => (erased ? <span className="muted">Erased</span> : name),
        },
        {
          title: 'Error',
          kind: 'wide',
          renderCell: ({ errorMessage }) => <span className="muted">{errorMessage}</span>,
        },
        { title: 'Duration', kind: 'number', renderCell: ({ durationMs }) => formatDuration(durationMs) },
        { title: 'Submitted', kind: 'number', renderCell: ({ createdAt }) => <RelativeTime timestamp={createdAt} /> },
      ]}
    />
  );
}
