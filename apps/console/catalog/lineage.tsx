import { useQuery } from '@tanstack/react-query';
import { Database, Layers, Table2 } from 'lucide-react';
import { type ReactNode, useMemo } from 'react';
import type { Lineage as LineageResponse } from '#client';
import { Graph } from '../graph/graph.tsx';
import { navigate, buildUrl } from '../shell/router.ts';
import { api } from '../shell/session.ts';
import { Loaded } from '../ui/loaded.tsx';
import { Table } from '../ui/table.tsx';

const NODE_SIZE = { width: 190, height: 54 };
const NODE_KINDS = {
  dataSource: { label: 'Source', section: 'sources', Icon: Database, tone: 'plain' },
  table: { label: 'Table', section: 'capabilities', Icon: Table2, tone: 'busy' },
  virtualTable: { label: 'Virtual table', section: 'virtual-tables', Icon: Layers, tone: 'good' },
};

export function Lineage({ name }: { name: string }): ReactNode {
  const lineage = useQuery({ queryKey: ['lineage', name], queryFn: () => api.lineage(name) });
  return <Loaded query={lineage}>{(response) => <LineageGraph name={name} {...response} />}</Loaded>;
}

function LineageGraph({ name, nodes, edges, columns }: LineageResponse & { name: string }): ReactNode {
  const ids = useMemo(() => nodes.map(({ id }) => id), [nodes]);
  const getNode = (id: string): LineageResponse['nodes'][number] => nodes.find((node) => node.id === id)!;
  const renderNode = (id: string): ReactNode => {
    const node = getNode(id);
    const { label, Icon, tone } = NODE_KINDS[node.kind];
    return (
      <span className="node" data-tone={tone} title={node.name}>
        <span className="node-body">
          <Icon className="toned" />
          <strong className="truncate">{node.name}</strong>
          <span className="muted">{label}</span>
        </span>
      </span>
    );
  };
  return (
    <>
      <Graph
        label="Tables and sources"
        ids={ids}
        edges={edges}
        nodeSize={NODE_SIZE}
        renderNode={renderNode}
        selected={`virtualTable:${name}`}
        onSelect={(id) => navigate(buildUrl(NODE_KINDS[getNode(id).kind].section, getNode(id).name))}
      />
      <Table
        label="Origins of the columns"
        rows={columns}
        columns={[
          { title: 'Column', kind: 'name', renderCell: (column) => <strong>{column.name}</strong> },
          {
            title: 'Made from',
            kind: 'wrapped',
            renderCell: ({ origins }) =>
              origins.length === 0 ? (
                <span className="muted">No stored column</span>
              ) : (
                <code>{origins.map(({ tableName, column }) => `${tableName}.${column}`).join(', ')}</code>
              ),
          },
        ]}
      />
    </>
  );
}
