import { useQuery } from '@tanstack/react-query';
import { CalendarClock, Plus } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link, buildUrl } from '../shell/router.ts';
import { api, hasScope } from '../shell/session.ts';
import { LinkButton } from '../ui/button.tsx';
import { Badge, EmptyState } from '../ui/notice.tsx';
import { RelativeTime, Page } from '../ui/page.tsx';
import { SearchableTable } from '../ui/searchable-table.tsx';

export default function DefinitionList(): ReactNode {
  const definitions = useQuery({
    queryKey: ['definitions'],
    queryFn: () => api.listDefinitions(),
    refetchInterval: 10_000,
  });
  return (
    <Page
      title="Definitions"
      description="Named, versioned lists of steps, which run on request, on a schedule or for each message of a queue."
      actions={
        hasScope('define') && (
          <LinkButton to="/editor" kind="primary" icon={Plus}>
            New definition
          </LinkButton>
        )
      }
    >
      <SearchableTable
        label="Definitions"
        query={definitions}
        getRowKey={({ name }) => name}
        columns={[
          {
            title: 'Name',
            kind: 'name',
            renderCell: ({ name }) => (
              <Link className="row-link" to={buildUrl('definitions', name)}>
                {name}
              </Link>
            ),
          },
          { title: 'Version', kind: 'number', renderCell: ({ version }) => version },
          {
            title: 'Description',
            kind: 'wide',
            renderCell: ({ description }) => <span className="muted">{description}</span>,
          },
          {
            title: 'Schedule',
            renderCell: ({ schedule }) =>
              schedule && (
                <>
                  <code>{schedule.cron}</code> <span className="muted">{schedule.timeZone ?? 'UTC'}</span>
                </>
              ),
          },
          {
            title: 'Trigger',
            renderCell: ({ trigger }) =>
              trigger && (
                <>
                  <code>{trigger.queue}</code> <span className="muted">{trigger.dataSource}</span>{' '}
                  {trigger.paused && <Badge tone="warn">Paused</Badge>}
                </>
              ),
          },
          {
            title: 'Next run',
            renderCell: ({ schedule, nextRunAt, lastError }) => (
              <>
                {schedule?.paused && <Badge tone="warn">Paused</Badge>}
                {nextRunAt && <RelativeTime timestamp={nextRunAt} />}{' '}
                {lastError && <Badge tone="bad">Last run started no saga</Badge>}
              </>
            ),
          },
          { title: 'Saved', kind: 'number', renderCell: ({ createdAt }) => <RelativeTime timestamp={createdAt} /> },
        ]}
      >
        <EmptyState icon={CalendarClock} title="No definitions yet">
          Write a saga in the editor, and save it as a definition.
        </EmptyState>
      </SearchableTable>
    </Page>
  );
}
