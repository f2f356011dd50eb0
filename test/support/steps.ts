export const SHORT_BACKOFF_RETRY = { attempts: 3, backoffMs: 5 };

/** Returns a step that calls `/ID` of the source "service", and is compensated by `/ID/undo`. */
export function buildCallStep(id: string, fields: object = {}) {
  const retryPolicies = { retry: SHORT_BACKOFF_RETRY, compensationRetry: SHORT_BACKOFF_RETRY };
  return {
    id,
    operation: 'restcall',
    dataSource: 'service',
    actionUrl: `/${id}`,
    compensationUrl: `/${id}/undo`,
    ...retryPolicies,
    ...fields,
  };
}

/** Returns a step that the service rejects with status 402. */
export function buildRejectedStep(...dependsOn: string[]) {
  return buildCallStep('refused', { actionUrl: '/status/402', dependsOn });
}

/** Returns `steps`, each depending on the previous step. */
export function chainSteps(...steps: { id: string; [field: string]: unknown }[]) {
  return steps.map((step, index) => (index === 0 ? step : { ...step, dependsOn: [steps[index - 1]!.id] }));
}
