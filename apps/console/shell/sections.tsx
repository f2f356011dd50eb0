import { useQuery } from '@tanstack/react-query';
import {
  CalendarClock,
  Compass,
  Database,
  FileCode2,
  FileUp,
  HardDrive,
  History,
  KeyRound,
  Layers,
  LayoutDashboard,
  Lock,
  type LucideIcon,
  PencilRuler,
  ScrollText,
  SquareTerminal,
  Table2,
  Workflow,
  Wrench,
} from 'lucide-react';
import type { ComponentType, ReactNode } from 'react';
import Overview from '../sagas/overview.tsx';
import { Loading } from '../ui/loaded.tsx';
import { EmptyState } from '../ui/notice.tsx';
import { Card, Page } from '../ui/page.tsx';
import { hasScope, caller, type Scope } from './session.ts';

type PageLoader = () => Promise<{ default: ComponentType<{ name: string }> }>;

interface Section {
  /** The first segment of the section's URLs. */
  readonly path: string;
  readonly group: string;
  readonly label: string;
  readonly icon: LucideIcon;
  readonly scope: Scope;
  readonly loadMainPage: PageLoader;
  /** Loads the page of a single item, at /path/NAME. */
  readonly loadDetailPage?: PageLoader;
}

export const SECTIONS: readonly Section[] = [
  {
    path: '',
    group: 'Sagas',
    label: 'Overview',
    icon: LayoutDashboard,
    scope: 'saga',
    loadMainPage: async () => ({ default: Overview }),
  },
  {
    path: 'sagas',
    group: 'Sagas',
    label: 'Sagas',
    icon: Workflow,
    scope: 'saga',
    loadMainPage: () => import('../sagas/saga-list.tsx'),
    loadDetailPage: () => import('../sagas/saga-page.tsx'),
  },
  {
    path: 'gaps',
    group: 'Sagas',
    label: 'Gaps',
    icon: Wrench,
    scope: 'operate',
    loadMainPage: () => import('../gaps/gap-queue.tsx'),
  },
  {
    path: 'locks',
    group: 'Sagas',
    label: 'Locks',
    icon: Lock,
    scope: 'saga',
    loadMainPage: () => import('../sagas/lock-list.tsx'),
  },
  {
    path: 'editor',
    group: 'Sagas',
    label: 'Editor',
    icon: PencilRuler,
    scope: 'saga',
    loadMainPage: () => import('../editor/saga-editor.tsx'),
  },
  {
    path: 'definitions',
    group: 'Sagas',
    label: 'Definitions',
    icon: CalendarClock,
    scope: 'saga',
    loadMainPage: () => import('../definitions/definition-list.tsx'),
    loadDetailPage: () => import('../definitions/definition-page.tsx'),
  },
  {
    path: 'query',
    group: 'Queries',
    label: 'Playground',
    icon: SquareTerminal,
    scope: 'query',
    loadMainPage: () => import('../query/playground.tsx'),
  },
  {
    path: 'query-log',
    group: 'Queries',
    label: 'Query Log',
    icon: History,
    scope: 'query',
    loadMainPage: () => import('../query/query-log.tsx'),
    loadDetailPage: () => import('../query/logged-query.tsx'),
  },
  {
    path: 'sources',
    group: 'Catalog',
    label: 'Sources',
    icon: Database,
    scope: 'query',
    loadMainPage: () => import('../catalog/source-list.tsx'),
    loadDetailPage: () => import('../catalog/source-page.tsx'),
  },
  {
    path: 'capabilities',
    group: 'Catalog',
    label: 'Capabilities',
    icon: Table2,
    scope: 'query',
    loadMainPage: () => import('../catalog/capability-list.tsx'),
    loadDetailPage: () => import('../catalog/capability-page.tsx'),
  },
  {
    path: 'files',
    group: 'Catalog',
    label: 'Files',
    icon: FileUp,
    scope: 'files',
    loadMainPage: () => import('../files/file-list.tsx'),
    loadDetailPage: () => import('../files/file-page.tsx'),
  },
  {
    path: 'storages',
    group: 'Catalog',
    label: 'Storages',
    icon: HardDrive,
    scope: 'admin',
    loadMainPage: () => import('../files/storage-list.tsx'),
  },
  {
    path: 'virtual-tables',
    group: 'Catalog',
    label: 'Virtual tables',
    icon: Layers,
    scope: 'query',
    loadMainPage: () => import('../catalog/virtual-table-list.tsx'),
    loadDetailPage: () => import('../catalog/virtual-table-page.tsx'),
  },
  {
    path: 'keys',
    group: 'Service',
    label: 'Keys',
    icon: KeyRound,
    scope: 'admin',
    loadMainPage: () => import('../keys/key-list.tsx'),
  },
  {
    path: 'audit',
    group: 'Service',
    label: 'Audit',
    icon: ScrollText,
    scope: 'admin',
    loadMainPage: () => import('../audit/audit-log.tsx'),
  },
  {
    path: 'export',
    group: 'Service',
    label: 'As code',
    icon: FileCode2,
    scope: 'admin',
    loadMainPage: () => import('../catalog/resource-export.tsx'),
  },
];

/** Returns the section of `path`. For the root, that is the first section that the API key may open. */
export function findSection(path: string): Section | undefined {
  const [, firstSegment] = path.split('/');
  const defaultSection = firstSegment === '' ? SECTIONS.find(({ scope }) => hasScope(scope)) : undefined;
  return defaultSection ?? SECTIONS.find((section) => section.path === firstSegment);
}

export function renderRoute(path: string): ReactNode {
  const section = findSection(path);
  const [, , name = '', ...rest] = path.replace(/\/$/, '').split('/');
  if (!section || rest.length > 0 || (name && !section.loadDetailPage)) {
    return (
      <Page title="Not found">
        <Card>
          <EmptyState icon={Compass} title="There is no page at this address" />
        </Card>
      </Page>
    );
  }
  const { label, scope } = section;
  if (hasScope(scope)) return <LazyPage section={section} name={decodeURIComponent(name)} />;
  return (
    <Page title={label}>
      <Card>
        <EmptyState icon={Lock} title={`This page needs the scope “${scope}”`}>
          The key “{caller.name}” does not have it. An admin can create a key with that scope.
        </EmptyState>
      </Card>
    </Page>
  );
}

/**
 * Loads and renders a page. `React.lazy` is avoided: once Suspense has shown its fallback, React delays the content by
 * 300 ms.
 */
function LazyPage({
  section: { path, loadMainPage, loadDetailPage },
  name,
}: {
  section: Section;
  name: string;
}): ReactNode {
  const { data: PageComponent } = useQuery({
    queryKey: ['view', path, name === ''],
    queryFn: async () => (await (name === '' ? loadMainPage() : loadDetailPage!())).default,
    staleTime: 'static',
    throwOnError: true,
  });
  return PageComponent ? <PageComponent name={name} /> : <Loading />;
}
