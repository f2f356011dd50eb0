import type { ReactNode } from 'react';
import { type ApplyResult, type FieldDifference, type ResourceChange, stringifyJson } from '#client';
import { formatCount, formatCountWithNoun } from '#client/formatting';
import { Notice } from '../ui/notice.tsx';
import { type Column, Table } from '../ui/table.tsx';

const COLUMNS: Column<ResourceChange>[] = [
  { title: 'Action', renderCell: ({ action }) => action },
  { title: 'Kind', renderCell: ({ kind }) => kind },
  { title: 'Name', kind: 'name', renderCell: ({ name }) => name },
  { title: 'Differences', kind: 'wrapped', renderCell: ({ differences }) => differences.map(renderDifference) },
];

export function ResourceChanges({ result, isDryRun }: { result: ApplyResult; isDryRun: boolean }): ReactNode {
  const { changes, unchangedCount } = result;
  return (
    <>
      <div className="padded">
        <Notice tone={isDryRun ? 'plain' : 'good'} role="status">
          {formatCountWithNoun(changes.length, 'resource')} {isDryRun ? 'would change' : 'changed'},{' '}
          {formatCount(unchangedCount)} unchanged.
        </Notice>
      </div>
      {changes.length > 0 && <Table label="Changes" rows={changes} columns={COLUMNS} />}
    </>
  );
}

function renderDifference({ pointer, before, after }: FieldDifference): ReactNode {
  return (
    <div key={pointer} className="resource-difference">
      {before !== undefined && <del>{`- ${pointer}: ${stringifyJson(before)}`}</del>}
      {after !== undefined && <ins>{`+ ${pointer}: ${stringifyJson(after)}`}</ins>}
    </div>
  );
}
