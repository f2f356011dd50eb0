import { json } from '@codemirror/lang-json';
import type { EditorView } from '@codemirror/view';
import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { Play, WandSparkles } from 'lucide-react';
import { type ReactNode, useCallback, useState } from 'react';
import {
  type JsonObject,
  KiwiFabricError,
  parseJson,
  type SagaRequest,
  type SagaTestResult,
  stringifyJson,
} from '#client';
import { AskAi, Explanation } from '../code/ask-ai.tsx';
import { Editor } from '../code/editor.tsx';
import { SaveDefinition } from '../definitions/save-definition.tsx';
import { startSaga } from '../sagas/start-saga.ts';
import { useSearchParams } from '../shell/router.ts';
import { api, hasScope } from '../shell/session.ts';
import { Button } from '../ui/button.tsx';
import { ErrorAlert } from '../ui/error-alert.tsx';
import { useDraft, useDebounced } from '../ui/hooks.ts';
import { Loaded, Loading } from '../ui/loaded.tsx';
import { Notice } from '../ui/notice.tsx';
import { Card, Page } from '../ui/page.tsx';
import { useAction } from '../ui/use-action.ts';
import { toJsonDiagnostics, toSyntaxDiagnostics } from './json-diagnostics.ts';
import { lacksParameters, ParameterPrompt } from './parameter-prompt.tsx';
import { PlanView } from './plan-view.tsx';
import { TestButton, TestResult } from './saga-test.tsx';
import { type InitialDraft, loadInitialDraft } from './initial-draft.ts';
import './editor.css';

const JSON_LANGUAGE = json();
/** Matches the mask that the server returns in place of a header value or the path of a webhook URL. */
const MASK_PATTERN = /(?<=["/])\*{8}(?=")/g;

export default function SagaEditor(): ReactNode {
  const { copy, definition, version } = useSearchParams();
  const initialDraft = useQuery({
    queryKey: ['start', copy, definition, version],
    queryFn: () => loadInitialDraft({ copy, definition, version }),
    staleTime: 'static',
    gcTime: 0,
  });
  if (initialDraft.data) return <DraftEditor key={initialDraft.data.draftName} {...initialDraft.data} />;
  return (
    <Page title="Editor">
      <Loading error={initialDraft.error} />
    </Page>
  );
}

function DraftEditor({ draftName, description, request, definition, latestEtag }: InitialDraft): ReactNode {
  const [text, setText] = useDraft(draftName, undefined, stringifyJson(request, 2));
  // Stored with the draft, so that a reload does not hide a version that was saved meanwhile.
  const [baseEtag] = useDraft(`${draftName} etag`, undefined, latestEtag);
  const discardDraft = (): void => {
    for (const name of [draftName, `${draftName} etag`]) sessionStorage.removeItem(name);
  };
  const [explanation, setExplanation] = useState<string>();
  const [test, setTest] = useState<{ text: string; result: SagaTestResult }>();
  const debouncedText = useDebounced(text);
  const plan = useQuery({
    queryKey: ['plan', debouncedText],
    async queryFn({ signal }) {
      // The server rejects masks in a saga, but accepts them when a definition is saved, so the plan must still be
      // shown.
      const unmaskedText = debouncedText.replaceAll(MASK_PATTERN, 'withheld');
      const unmaskedRequest = parseRequest(unmaskedText);
      return {
        request: unmaskedRequest,
        plan: await api.planSaga(unmaskedRequest, { signal }),
        hasMasks: unmaskedText !== debouncedText,
      };
    },
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  const needsParameters = definition && lacksParameters(plan.error);
  const runAction = useAction(async () => startSaga(parseRequest(text)));
  const getDiagnostics = useCallback(
    (view: EditorView) =>
      plan.error instanceof SyntaxError
        ? toSyntaxDiagnostics(view, plan.error)
        : toJsonDiagnostics(view, plan.error instanceof KiwiFabricError && !needsParameters ? plan.error.errors : []),
    [plan.error, needsParameters],
  );
  const generateSaga = async (prompt: string, signal: AbortSignal): Promise<void> => {
    const draft = await api.askSaga(prompt, { signal });
    setText(stringifyJson(draft.saga, 2));
    setExplanation(draft.explanation);
  };
  const setParameters = (parameters: JsonObject | undefined): void =>
    setText(stringifyJson({ ...parseRequest(text), parameters }, 2));
  const formatButton = (
    <Button
      kind="quiet"
      icon={WandSparkles}
      disabled={plan.error instanceof SyntaxError || debouncedText !== text}
      onClick={() => setText(stringifyJson(parseRequest(text), 2))}
    >
      Format
    </Button>
  );
  return (
    <Page
      title="Editor"
      description={description}
      actions={
        <>
          <AskAi
            question="What should the saga do?"
            example="Reserve two jars of jam, make an order, and charge the card."
            onAsk={generateSaga}
          />
          {hasScope('define') && (
            <SaveDefinition
              getRequest={() => parseRequest(text)}
              editedDefinition={definition}
              baseEtag={baseEtag}
              onSaved={discardDraft}
            />
          )}
          {hasScope('admin') && (
            <TestButton getRequest={() => parseRequest(text)} onResult={(result) => setTest({ text, result })} />
          )}
          <Button kind="primary" icon={Play} isBusy={runAction.isPending} onClick={() => runAction.start()}>
            Run
          </Button>
        </>
      }
    >
      <ErrorAlert error={runAction.error} />
      <Explanation text={explanation} />
      <div className="saga-editor">
        <Card title="Request" actions={formatButton}>
          <Editor
            label="Saga as JSON"
            value={text}
            onChange={setText}
            language={JSON_LANGUAGE}
            getDiagnostics={getDiagnostics}
            onRun={runAction.start}
          />
        </Card>
        <div className="stack">
          {test?.text === text && <TestResult {...test.result} />}
          {plan.data?.hasMasks && (
            <Notice tone="warn">
              Header values and a webhook’s URL are never shown again. Re-enter the masked values before you run this
              saga.
            </Notice>
          )}
          {needsParameters ? (
            <ParameterPrompt
              definition={definition}
              values={parseRequest(debouncedText).parameters as JsonObject}
              onSubmit={setParameters}
            />
          ) : (
            <Loaded query={plan}>{(data) => <PlanView {...data} />}</Loaded>
          )}
        </div>
      </div>
    </Page>
  );
}

function parseRequest(text: string): SagaRequest {
  try {
    return parseJson(text) as unknown as SagaRequest;
  } catch (error) {
    throw new SyntaxError(`This is not JSON yet. ${(error as Error).message}`);
  }
}
