import { MASK } from '#connector';
import type { Json, JsonObject } from '#json';
import { getValueAtPath, listSensitiveParameterPaths, replaceAtPaths, type SagaRequest } from '../core/index.ts';

// The parameters of a definition's schedule that its `sensitive` marks are secrets of that definition.

interface ScheduledRequest extends SagaRequest {
  readonly schedule?: { readonly parameters?: JsonObject };
}

/** Returns the parameters of the schedule, if `sensitive` can mark one. */
export function getScheduleSecrets({ schedule, sensitive }: ScheduledRequest): JsonObject | undefined {
  return schedule && listSensitiveParameterPaths(sensitive).length > 0 ? schedule.parameters : undefined;
}

export function withScheduleParameters<Request extends ScheduledRequest>(
  request: Request,
  parameters: JsonObject | undefined,
): Request {
  return parameters ? { ...request, schedule: { ...request.schedule, parameters } } : request;
}

export function maskSchedule<Request extends ScheduledRequest>(request: Request): Request {
  return mapScheduleSecrets(request, () => MASK);
}

/** Replaces each masked sensitive parameter with its value in `previous`. The planner rejects a mask that remains. */
export function restoreMaskedSchedule<Request extends ScheduledRequest>(
  request: Request,
  previous?: ScheduledRequest,
): Request {
  return mapScheduleSecrets(request, (value, location) => {
    const previousValue = getValueAtPath(previous?.schedule?.parameters, location);
    return value === MASK && previousValue !== undefined ? previousValue : value;
  });
}

function mapScheduleSecrets<Request extends ScheduledRequest>(
  request: Request,
  mapSecret: (value: Json, location: readonly string[]) => Json,
): Request {
  const parameters = getScheduleSecrets(request);
  if (!parameters) return request;
  const paths = listSensitiveParameterPaths(request.sensitive);
  return withScheduleParameters(request, replaceAtPaths(parameters, paths, mapSecret));
}
