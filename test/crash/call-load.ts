import { randomUUID } from 'node:crypto';
import type { Api } from '../support/api.ts';
import type { Service } from '../support/service.ts';
import { waitForFinalStatuses, startCallers } from './callers.ts';
import { buildCrashStep, getSagaId } from './steps.ts';

/** No step is idempotent, so an interrupted step becomes a gap. */
const STEPS = [
  buildCrashStep('first'),
  buildCrashStep('left', { dependsOn: ['first'] }),
  buildCrashStep('right', { dependsOn: ['first'] }),
];

/** Submits sagas of three HTTP calls continuously, until `stop` is called. */
export function startCallLoad(apis: Api[], service: Service) {
  for (const { actionUrl } of STEPS) service.on(actionUrl, { delayMs: 20 });
  const callers = startCallers(apis, 20, () => ({ sagaId: randomUUID(), steps: STEPS }));
  return {
    ...callers,
    /** Stops the load, and asserts that every saga succeeded and sent each call exactly once. */
    async expectEachSagaRanOnce(api: Api) {
      await callers.stop();
      const statuses = await waitForFinalStatuses(api);
      const sagaIds = [...callers.acknowledgedStatuses.keys()].sort();
      expect(sagaIds.filter((id) => statuses.get(id) !== 'succeeded')).toEqual([]);
      for (const { actionUrl } of STEPS) expect(service.listCalls(actionUrl).map(getSagaId).sort()).toEqual(sagaIds);
    },
  };
}
