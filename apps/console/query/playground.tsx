import { Play, Square, Table2 } from 'lucide-react';
import { type ReactNode, useEffect, useLayoutEffect, useRef, useState } from 'react';
import { stringifyJson } from '#client';
import { AskAi, Explanation } from '../code/ask-ai.tsx';
import type { EditorHandle } from '../code/editor.tsx';
import { updateSearchParams, useSearchParams } from '../shell/router.ts';
import { api, hasScope } from '../shell/session.ts';
import { Button } from '../ui/button.tsx';
import { ErrorAlert } from '../ui/error-alert.tsx';
import { useDraft } from '../ui/hooks.ts';
import { EmptyState } from '../ui/notice.tsx';
import { Card, Page } from '../ui/page.tsx';
import { useStore } from '../ui/store.ts';
import { Tabs } from '../ui/tabs.tsx';
import { ExecutionPlan } from './execution-plan.tsx';
import { ParameterFields, useParameters } from './parameters.tsx';
import { QueryRunner } from './query-runner.ts';
import { keepReplacedDraft, ReplacedDrafts } from './replaced-drafts.tsx';
import { ResultActions, Results } from './results.tsx';
import { SaveVirtualTable } from './save-virtual-table.tsx';
import { SqlEditor } from './sql-editor.tsx';
import { TableBrowser } from './table-browser.tsx';
import './query.css';

const DRAFT_NAME = 'sql';
/** Belongs to the module, so that a query continues while another page is shown. */
const runner = new QueryRunner();

export default function Playground(): ReactNode {
  // URL parameters fill the editor, but never run the query.
  const searchParams = useSearchParams();
  const [linkedSql] = useState(() => {
    if (searchParams.sql !== undefined) keepReplacedDraft(sessionStorage.getItem(DRAFT_NAME) ?? '');
    return searchParams.sql;
  });
  const [sql, setSql] = useDraft(DRAFT_NAME, linkedSql);
  const parameters = useParameters(sql, searchParams.parameters);
  useLayoutEffect(() => {
    if (linkedSql !== undefined) runner.clearOutcome();
  }, [linkedSql]);
  useEffect(() => updateSearchParams({ sql: undefined, parameters: undefined }), []);

  const [explanation, setExplanation] = useState<string>();
  const editor = useRef<EditorHandle>(null);
  const run = useStore(runner);
  const statement = { sql, parameters: parameters.values };
  const currentRun = run && stringifyJson(run.statement) === stringifyJson(statement) ? run : undefined;
  const runQuery = (): void => {
    if (sql.trim() && !(currentRun && runner.isPending)) void runner.start(statement);
  };
  const replaceSql = (nextSql: string): void => {
    keepReplacedDraft(sql);
    setSql(nextSql);
    runner.clearOutcome();
  };
  const generateQuery = async (prompt: string, signal: AbortSignal): Promise<void> => {
    const draft = await api.askSql(prompt, { signal });
    replaceSql(draft.sql);
    parameters.setValues(draft.parameters);
    setExplanation(draft.explanation);
  };

  const results = run ? (
    <Results run={run} runner={runner} />
  ) : (
    <EmptyState icon={Table2} title="Run a query to see its rows">
      One SELECT can join tables of any sources. Ctrl+Space completes a name, and Ctrl+Enter runs.
    </EmptyState>
  );
  return (
    <Page
      title="Query Playground"
      actions={
        <>
          <ReplacedDrafts sql={sql} onRestore={replaceSql} />
          <AskAi
            question="What do you want to know?"
            example="Which ten products brought in the most last month?"
            onAsk={generateQuery}
          />
          {hasScope('define') && <SaveVirtualTable sql={sql} />}
          {runner.isPending && (
            <Button icon={Square} onClick={() => runner.stop()}>
              Stop
            </Button>
          )}
          <Button kind="primary" icon={Play} isBusy={runner.isPending} disabled={!sql.trim()} onClick={runQuery}>
            Run
          </Button>
        </>
      }
    >
      <div className="playground">
        <div className="stack">
          <Explanation text={explanation} />
          <Card>
            <SqlEditor ref={editor} value={sql} onChange={setSql} error={currentRun?.error} onRun={runQuery} />
            <ParameterFields state={parameters} onRun={runQuery} />
          </Card>
          <Tabs
            label="Outcome"
            tabs={[
              {
                id: 'results',
                label: 'Results',
                content: results,
                actions: run?.result && <ResultActions result={run.result} statement={run.statement} />,
              },
              {
                id: 'plan',
                label: 'Execution Plan',
                content: currentRun?.error ? (
                  <ErrorAlert error={currentRun.error} />
                ) : (
                  <ExecutionPlan statement={statement} result={currentRun?.result} />
                ),
              },
            ]}
          />
        </div>
        <TableBrowser onInsert={(text) => editor.current!.insert(text)} isBlank={!sql.trim()} />
      </div>
    </Page>
  );
}
