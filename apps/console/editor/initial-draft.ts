import type { Definition, DefinitionRun, SagaRequest } from '#client';
import { pickSagaSettings } from '../definitions/saga-settings.ts';
import { api, getSagaApi } from '../shell/session.ts';

/** Needs no data source, so it runs on any server. */
const EXAMPLE_SAGA: SagaRequest = {
  name: 'approval',
  steps: [
    { id: 'pause', operation: 'wait', durationMs: 1000 },
    { id: 'approval', operation: 'wait', dependsOn: ['pause'], signal: 'approved', timeoutMs: 600_000 },
  ],
};

/**
 * The editor's initial content. `draftName` is its sessionStorage key, so opening one draft does not overwrite another.
 */
export interface InitialDraft {
  readonly draftName: string;
  readonly description: string;
  readonly request: SagaRequest | DefinitionRun;
  readonly definition?: Definition;
  /** The `etag` of the definition's latest version, which may be later than `definition`. */
  readonly latestEtag?: string;
}

export async function loadInitialDraft({
  copy,
  definition: name,
  version,
}: Record<string, string | undefined>): Promise<InitialDraft> {
  if (copy !== undefined) {
    const [saga, submittedRequest] = await Promise.all([getSagaApi().getSaga(copy), getSagaApi().sagaSubmission(copy)]);
    const { sagaId: _sagaId, startAt: _startAt, ...originalRequest } = submittedRequest.request;
    const { parameters, labels, onFailure, locks, lockTimeoutMs, sensitive, retentionDays } = originalRequest;
    // Refer to a definition by name, so that the copy gets the definition's unmasked headers and its permissions.
    const request =
      saga.definition === undefined
        ? originalRequest
        : {
            definition: saga.definition,
            version: saga.version,
            parameters,
            labels,
            onFailure,
            locks,
            lockTimeoutMs,
            sensitive,
            retentionDays,
          };
    return { draftName: `copy ${copy}`, description: `A copy of ${copy}, which will run under a new id.`, request };
  }
  if (name !== undefined) {
    const latest = await api.getDefinition(name);
    const definition = Number(version) ? await api.getDefinition(name, Number(version)) : latest;
    const latestNote = latest.version === definition.version ? '' : ` The latest is version ${latest.version}.`;
    const { schedule, steps, output } = definition;
    return {
      draftName: `definition ${definition.createdAt} ${name}`,
      description: `Version ${definition.version} of the definition ${name}.${latestNote}`,
      request: {
        name,
        ...pickSagaSettings(definition),
        parameters: schedule?.parameters ?? {},
        steps,
        output,
      },
      definition,
      latestEtag: latest.etag,
    };
  }
  return {
    draftName: 'saga',
    description: 'The plan updates as you type. Nothing has an effect until you run it.',
    request: EXAMPLE_SAGA,
  };
}
