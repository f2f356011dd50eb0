import type { ReactNode } from 'react';
import type { ApplyResult } from '#client';
import { Editor } from '../code/editor.tsx';
import { refreshQueries } from '../shell/session.ts';
import { Button } from '../ui/button.tsx';
import { ErrorAlert } from '../ui/error-alert.tsx';
import { Card } from '../ui/page.tsx';
import { Store, useStore } from '../ui/store.ts';
import { useAction } from '../ui/use-action.ts';
import { applyText, readDocumentFiles } from './apply-text.ts';
import { ResourceChanges } from './resource-changes.tsx';
import './catalog.css';

interface Outcome {
  /** The text that was sent. */
  readonly text: string;
  readonly isDryRun: boolean;
  readonly result: ApplyResult;
}

const PLAIN_TEXT_LANGUAGE: [] = [];
/** Not in sessionStorage, because documents can contain secrets. */
const draftStore = new Store('');
const outcomeStore = new Store<Outcome | undefined>(undefined);

/** Previews documents with a dry run, and applies them only while their text is the text that was previewed. */
export function ResourceApply(): ReactNode {
  const draft = useStore(draftStore);
  const outcome = useStore(outcomeStore);
  // The steps share one action, so that they exclude each other and only the latest error is shown.
  const { start, isPending, error } = useAction((runStep: () => Promise<void>) => runStep());
  const preview = outcome?.isDryRun && outcome.text === draft ? outcome : undefined;
  const visibleOutcome = outcome?.isDryRun ? preview : outcome;
  const startPreview = (): void => start(() => submitText(draft, true));
  return (
    <Card title="Apply documents">
      <div className="resource-editor">
        <Editor
          label="Documents"
          value={draft}
          onChange={(text) => draftStore.set(text)}
          language={PLAIN_TEXT_LANGUAGE}
          placeholder="Paste YAML or JSON documents."
          onRun={startPreview}
        />
      </div>
      <div className="card-foot">
        <label className="button">
          Choose files
          <input
            type="file"
            className="visually-hidden"
            accept=".yaml,.yml,.json"
            multiple
            disabled={isPending}
            onChange={({ target }) => {
              const files = [...target.files!];
              target.value = '';
              if (files.length > 0) start(async () => draftStore.set(await readDocumentFiles(files)));
            }}
          />
        </label>
        <span className="row align-end">
          <Button isBusy={isPending} onClick={startPreview}>
            Preview
          </Button>
          <Button kind="primary" disabled={!preview} onClick={() => start(() => submitText(preview!.text, false))}>
            Apply
          </Button>
        </span>
      </div>
      {error && (
        <div className="padded">
          <ErrorAlert error={error} takesFocus />
        </div>
      )}
      {visibleOutcome && <ResourceChanges result={visibleOutcome.result} isDryRun={visibleOutcome.isDryRun} />}
    </Card>
  );
}

async function submitText(text: string, isDryRun: boolean): Promise<void> {
  outcomeStore.set(undefined);
  try {
    outcomeStore.set({ text, isDryRun, result: await applyText(text, { dryRun: isDryRun }) });
  } finally {
    // An apply whose response was lost may have been stored too.
    if (!isDryRun) void refreshQueries();
  }
}
