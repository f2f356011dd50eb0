import { MASK } from '#connector';
import { appendPointer, FabricError } from '#errors';
import { type Json, type JsonObject, parseJson, stringifyJson } from '#json';
import {
  type Callbacks,
  flattenSteps,
  mapStepTree,
  OPERATIONS,
  type SagaRequest,
  type Step,
  type StepLocation,
} from '../core/index.ts';
import type { TextCipher } from './log-encryption.ts';
import { getScheduleSecrets, maskSchedule, restoreMaskedSchedule, withScheduleParameters } from './schedule-secrets.ts';

/** The values of a step's `secretFields`, by field name. */
type StepSecrets = Record<string, JsonObject>;

/** A step's index, preceded by those of the subsagas that contain it: "2", or "0/2". */
type IndexPath = `${number}` | `${number}/${string}`;

/** The stored format before encryption: each step's secrets under its index path, the webhook's URL and the callbacks. */
type StoredSecrets = Record<IndexPath, StepSecrets> & {
  webhookUrl?: string;
  /** All parameters of a definition's schedule, if it has a sensitive one. */
  scheduleParameters?: JsonObject;
  callbacks?: { baseUrl: string; tokens: Record<string, string> };
};

/** Splits `request` into a masked copy that may be stored as plaintext, and its encrypted secrets and `callbacks`. */
export function encryptSecrets<Request extends SagaRequest>(
  request: Request,
  cipher: TextCipher,
  callbacks?: Callbacks,
): { maskedRequest: Request; encryptedSecrets?: string } {
  const { steps, webhookUrl } = request;
  const scheduleParameters = getScheduleSecrets(request);
  if (webhookUrl === undefined && !callbacks && !scheduleParameters && !flattenSteps(steps).some(hasSecrets))
    return { maskedRequest: request };
  const secrets: StoredSecrets = { webhookUrl, callbacks, scheduleParameters };
  mapStepTree(steps, (step, location) => {
    if (hasSecrets(step)) secrets[formatIndexPath(location)] = getSecrets(step);
    return step;
  });
  return { maskedRequest: maskSecrets(request), encryptedSecrets: cipher.encrypt(stringifyJson(secrets)) };
}

export function decryptSecrets<Request extends SagaRequest>(
  maskedRequest: Request,
  encryptedSecrets: string | undefined,
  cipher: TextCipher,
): Request {
  return encryptedSecrets === undefined
    ? maskedRequest
    : decryptSagaSecrets(maskedRequest, encryptedSecrets, cipher).request;
}

/** Like `decryptSecrets`, and also returns the saga's callbacks. */
export function decryptSagaSecrets<Request extends SagaRequest>(
  maskedRequest: Request,
  encryptedSecrets: string,
  cipher: TextCipher,
): { request: Request; callbacks?: Callbacks } {
  const secrets = parseJson(cipher.decrypt(encryptedSecrets)) as StoredSecrets;
  const steps = mapStepTree(maskedRequest.steps, (step, location) => ({
    ...step,
    ...secrets[formatIndexPath(location)],
  }));
  const request = {
    ...withScheduleParameters(maskedRequest, secrets.scheduleParameters),
    steps,
    webhookUrl: secrets.webhookUrl,
  };
  return { request, callbacks: secrets.callbacks };
}

export function maskSecrets<Request extends SagaRequest>(request: Request): Request {
  return {
    ...maskWebhook(maskSchedule(request)),
    steps: mapStepTree(request.steps, (step) => mapSecrets(step, () => MASK)),
  };
}

/** Masks all of `webhookUrl` but its origin, since many receivers take their secret in the path or the query. */
export function maskWebhook<Request extends Pick<SagaRequest, 'webhookUrl'>>(request: Request): Request {
  const { webhookUrl } = request;
  return webhookUrl === undefined ? request : { ...request, webhookUrl: `${new URL(webhookUrl).origin}/${MASK}` };
}

/** Replaces each mask in `request` with the value that `previous` has for the same step id, field and name. */
export function restoreMaskedSecrets<Request extends SagaRequest>(request: Request, previous?: SagaRequest): Request {
  const previousSecrets = new Map<string, StepSecrets>();
  mapStepTree(previous?.steps ?? [], (step, location) => {
    previousSecrets.set(formatIdPath(location), getSecrets(step));
    return step;
  });
  const steps = mapStepTree(request.steps, (step, location) =>
    mapSecrets(step, (value, field, name) => {
      const restoredValue = value === MASK ? previousSecrets.get(formatIdPath(location))?.[field]?.[name] : value;
      if (restoredValue !== undefined) return restoredValue;
      throw new FabricError(
        'INVALID_FIELD',
        `The header "${name}" is masked, and this step has no stored value for it.`,
        {
          pointer: appendPointer(`${location.map(({ index }) => `/steps/${index}`).join('')}/${field}`, name),
        },
      );
    }),
  );
  const isWebhookMasked = previous && request.webhookUrl === maskWebhook(previous).webhookUrl;
  return {
    ...restoreMaskedSchedule(request, previous),
    steps,
    webhookUrl: (isWebhookMasked ? previous : request).webhookUrl,
  };
}

function formatIndexPath(location: readonly StepLocation[]): IndexPath {
  return location.map(({ index }) => index).join('/') as IndexPath;
}

function formatIdPath(location: readonly StepLocation[]): string {
  return location.map(({ id }) => id).join('/');
}

/** Accepts a malformed step, whose `operation` may be unknown. */
function listSecretFields(step: Step): readonly string[] {
  return OPERATIONS[step.operation]?.secretFields ?? [];
}

function hasSecrets(step: Step): boolean {
  return listSecretFields(step).some((field) => (step as unknown as StepSecrets)[field]);
}

/** Omits absent fields, because the planner treats a key as specified even if its value is undefined. */
function getSecrets(step: Step): StepSecrets {
  const entries = listSecretFields(step).map((field) => [field, (step as unknown as StepSecrets)[field]] as const);
  return Object.fromEntries(entries.filter(([, values]) => values)) as StepSecrets;
}

/** Returns `step` with each secret value replaced by the result of `mapValue`. */
function mapSecrets(step: Step, mapValue: (value: Json, field: string, name: string) => Json): Step {
  if (!hasSecrets(step)) return step;
  const fields = Object.entries(getSecrets(step)).map(([field, values]): [string, JsonObject] => [
    field,
    Object.fromEntries(Object.entries(values).map(([name, value]) => [name, mapValue(value, field, name)])),
  ]);
  return { ...step, ...Object.fromEntries(fields) };
}
