import { useQuery } from '@tanstack/react-query';
import { FileCode2 } from 'lucide-react';
import type { ReactNode } from 'react';
import { JsonCode } from '../code/code.tsx';
import { api } from '../shell/session.ts';
import { Loaded } from '../ui/loaded.tsx';
import { EmptyState } from '../ui/notice.tsx';
import { Card, Page } from '../ui/page.tsx';
import { Tabs } from '../ui/tabs.tsx';
import { ResourceApply } from './resource-apply.tsx';

const KIND_LABELS = {
  DataSource: 'Sources',
  Capability: 'Capabilities',
  VirtualTable: 'Virtual tables',
  Definition: 'Definitions',
};

export default function ResourceExport(): ReactNode {
  const resourceQuery = useQuery({ queryKey: ['export'], queryFn: () => api.exportResources() });
  return (
    <Page
      title="As code"
      description={
        <p>
          The configuration as documents for <code>kiwi fabric apply</code>, with secrets masked and without the content
          of files. <code>kiwi fabric export</code> writes them to a directory.
        </p>
      }
    >
      <ResourceApply />
      <Loaded query={resourceQuery}>
        {(resources) => {
          const tabs = [...Map.groupBy(resources, ({ kind }) => kind)].map(([kind, documents]) => ({
            id: kind,
            label: KIND_LABELS[kind],
            content: (
              <div className="padded">
                <JsonCode
                  label={KIND_LABELS[kind]}
                  value={documents.map((document) => ({ ...document, contentBase64: undefined }))}
                />
              </div>
            ),
          }));
          if (tabs.length > 0) return <Tabs label="Kinds" tabs={tabs} />;
          return (
            <Card>
              <EmptyState icon={FileCode2} title="Nothing is configured yet" />
            </Card>
          );
        }}
      </Loaded>
    </Page>
  );
}
