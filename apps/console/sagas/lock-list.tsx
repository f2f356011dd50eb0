import { LockOpen } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Lock } from '#client';
import { formatCount } from '#client/formatting';
import { Link, buildUrl } from '../shell/router.ts';
import { api, getTeamParameter } from '../shell/session.ts';
import { usePagedList } from '../ui/hooks.ts';
import { Loaded, LoadMoreButton } from '../ui/loaded.tsx';
import { EmptyState } from '../ui/notice.tsx';
import { Card, Page } from '../ui/page.tsx';
import { Table } from '../ui/table.tsx';
import { listTeamColumns } from './team-column.ts';

export default function LockList(): ReactNode {
  const locks = usePagedList(
    ['locks'],
    (cursor) => api.listLocks({ cursor }),
    (page) => page.locks,
  );
  return (
    <Page title="Locks" description="The locks that sagas hold, and how many sagas wait for each.">
      <Card>
        <Loaded query={locks}>
          {(rows) =>
            rows.length === 0 ? (
              <EmptyState icon={LockOpen} title="No saga holds a lock" />
            ) : (
              <>
                <Table
                  label="Locks"
                  rows={rows}
                  getRowKey={({ name, team }) => `${team}/${name}`}
                  columns={[
                    { title: 'Name', kind: 'name', renderCell: ({ name }) => <code>{name}</code> },
                    ...listTeamColumns(rows),
                    { title: 'Held by', kind: 'wide', renderCell: renderHolder },
                    { title: 'Waiters', kind: 'number', renderCell: ({ waiterCount }) => formatCount(waiterCount) },
                  ]}
                />
                <LoadMoreButton query={locks} />
              </>
            )
          }
        </Loaded>
      </Card>
    </Page>
  );
}

function renderHolder({ sagaId, team }: Lock): ReactNode {
  if (sagaId === null) return <span className="muted">Its first waiter needs another lock too.</span>;
  return (
    <Link className="row-link mono" to={buildUrl('sagas', sagaId, { team: getTeamParameter(team) })}>
      {sagaId}
    </Link>
  );
}
