import { Play, Save } from 'lucide-react';
import { type ReactNode, useEffect, useState } from 'react';
import type { VirtualTable } from '#client';
import { Differences } from '../code/differences.tsx';
import { QueryRunner } from '../query/query-runner.ts';
import { Results } from '../query/results.tsx';
import { SqlEditor } from '../query/sql-editor.tsx';
import { api, refreshQueries } from '../shell/session.ts';
import { Button } from '../ui/button.tsx';
import { ErrorAlert } from '../ui/error-alert.tsx';
import { hasErrorCode } from '../ui/errors.ts';
import { useDraft } from '../ui/hooks.ts';
import { Notice } from '../ui/notice.tsx';
import { useStore } from '../ui/store.ts';
import { showToast } from '../ui/toasts.tsx';
import { useAction } from '../ui/use-action.ts';

/** Unsaved SQL, and the `etag` of the table when the edit began. */
type Draft = Pick<VirtualTable, 'sql' | 'etag'>;

export function VirtualTableEditor({ table }: { table: VirtualTable }): ReactNode {
  const [draftJson, setDraftJson] = useDraft(`virtual table ${table.name}`);
  const { sql, etag } = draftJson ? (JSON.parse(draftJson) as Draft) : table;
  const setSql = (text: string): void => setDraftJson(text === table.sql ? '' : JSON.stringify({ sql: text, etag }));
  const [runner] = useState(() => new QueryRunner());
  useEffect(() => () => runner.stop(), [runner]);
  const run = useStore(runner);
  const runSql = (): void => void runner.start({ sql, parameters: {} });
  const saveAction = useAction(async (ifMatch: string) => {
    await api.updateVirtualTable(table.name, { sql }, { ifMatch }).finally(refreshQueries);
    showToast('Saved.');
  });
  useEffect(() => {
    if (sql === table.sql) setDraftJson('');
  }, [sql, table.sql, setDraftJson]);
  const hasConflict = hasErrorCode(saveAction.error, 'PRECONDITION_FAILED') && etag !== table.etag;
  return (
    <>
      <div className="virtual-sql">
        <SqlEditor
          value={sql}
          onChange={setSql}
          error={saveAction.error ?? (run?.statement.sql === sql ? run.error : undefined)}
          onRun={runSql}
        />
      </div>
      {hasConflict ? (
        <div className="stack padded">
          <Notice tone="warn" role="alert">
            Nothing was saved, because this table was changed after you began to edit it.
          </Notice>
          <Differences saved={{ sql: table.sql }} edited={{ sql }} />
        </div>
      ) : (
        draftJson && <ErrorAlert error={saveAction.error} />
      )}
      <div className="card-foot">
        <Button icon={Play} isBusy={runner.isPending} onClick={runSql}>
          Run
        </Button>
        {draftJson && (
          <>
            <Button onClick={() => setDraftJson('')}>Discard my changes</Button>
            <Button
              kind={hasConflict ? 'danger' : 'primary'}
              icon={Save}
              isBusy={saveAction.isPending}
              onClick={() => saveAction.start(hasConflict ? table.etag : etag)}
            >
              {hasConflict ? 'Replace it with mine' : 'Save'}
            </Button>
          </>
        )}
      </div>
      {run && <Results run={run} runner={runner} />}
    </>
  );
}
