import { Table2 } from 'lucide-react';
import type { ReactNode } from 'react';
import { LinkButton } from '../ui/button.tsx';
import { EmptyState } from '../ui/notice.tsx';
import { Page } from '../ui/page.tsx';
import { CapabilityTable } from './capability-table.tsx';
import { useCatalog } from './catalog.ts';

export default function CapabilityList(): ReactNode {
  return (
    <Page
      title="Capabilities"
      description="The tables and procedures that sagas and queries can name. Add one from its source’s page."
    >
      <CapabilityTable query={useCatalog(({ capabilities }) => capabilities)}>
        <EmptyState
          icon={Table2}
          title="No capabilities yet"
          action={<LinkButton to="/sources">Go to the sources</LinkButton>}
        >
          Discover the tables of a source, or upload a file.
        </EmptyState>
      </CapabilityTable>
    </Page>
  );
}
