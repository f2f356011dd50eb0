import type { ReactNode } from 'react';
import { Select } from '../ui/fields.tsx';
import { writeDraft } from '../ui/hooks.ts';

const DRAFT_NAME = 'replaced sql';
const MAX_DRAFT_COUNT = 10;
const MAX_LABEL_LENGTH = 40;

/** Keeps `sql`, which a link or a generated query is about to replace, so that `ReplacedDrafts` offers it. */
export function keepReplacedDraft(sql: string): void {
  if (!sql.trim()) return;
  const drafts = new Set([sql, ...listReplacedDrafts()]);
  writeDraft(DRAFT_NAME, JSON.stringify([...drafts].slice(0, MAX_DRAFT_COUNT)));
}

export function ReplacedDrafts({ sql, onRestore }: { sql: string; onRestore: (sql: string) => void }): ReactNode {
  const drafts = listReplacedDrafts().filter((draft) => draft !== sql);
  if (drafts.length === 0) return undefined;
  return (
    <Select
      label="Earlier drafts"
      value=""
      onChange={onRestore}
      options={[
        ['', 'Earlier drafts'],
        ...drafts.map((draft): [string, string] => [draft, draft.slice(0, MAX_LABEL_LENGTH)]),
      ]}
    />
  );
}

function listReplacedDrafts(): string[] {
  return JSON.parse(sessionStorage.getItem(DRAFT_NAME) ?? '[]') as string[];
}
