import { createApiClient } from '../support/api.ts';
import { measureBacklog } from './scale/backlog.ts';
import { measureBulkCancel, measureBulkRetry } from './scale/bulk.ts';
import { measureExpressions } from './scale/expressions.ts';
import { measureContendedLocks, measurePause, measureRateLimit } from './scale/flow-control.ts';
import { measureHistory } from './scale/history.ts';
import { measureJobChains, measureOutstandingJobs } from './scale/jobs.ts';
import { measureLargeSagas } from './scale/large-sagas.ts';
import { measureLargeUndo } from './scale/large-undo.ts';
import { measureLockWaiters } from './scale/lock-waiters.ts';
import { measurePolling } from './scale/polling.ts';
import { measureQuerySteps } from './scale/query-steps.ts';
import { measureSagaTest } from './scale/saga-test.ts';
import { measureSearch } from './scale/search.ts';
import { measureSlowSteps } from './scale/slow-steps.ts';
import { measureSubsagas } from './scale/subsagas.ts';
import { measureTeamLists } from './scale/teams.ts';
import { measureTriggers } from './scale/triggers.ts';
import { measureWaitingSagas } from './scale/waiting.ts';
import { startSagaEnvironment } from './saga-environment.ts';
import { API_KEY, startKiwi } from './systems/kiwi.ts';

const SCENARIOS = {
  history: measureHistory,
  search: measureSearch,
  teams: measureTeamLists,
  'bulk-cancel': measureBulkCancel,
  'bulk-retry': measureBulkRetry,
  backlog: measureBacklog,
  waiting: measureWaitingSagas,
  polling: measurePolling,
  'slow-steps': measureSlowSteps,
  'job-chains': measureJobChains,
  'outstanding-jobs': measureOutstandingJobs,
  'large-sagas': measureLargeSagas,
  'large-undo': measureLargeUndo,
  'saga-test': measureSagaTest,
  'query-steps': measureQuerySteps,
  expressions: measureExpressions,
  subsagas: measureSubsagas,
  locks: measureContendedLocks,
  'lock-waiters': measureLockWaiters,
  'rate-limit': measureRateLimit,
  pause: measurePause,
  triggers: measureTriggers,
};

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SCENARIOS);
if (!names.every((name) => name in SCENARIOS)) {
  console.error(`npm run bench:scale -- [${Object.keys(SCENARIOS).join('] [')}]`);
  process.exit(2);
}
for (const name of names) {
  const environment = await startSagaEnvironment();
  try {
    const system = await startKiwi(environment);
    const api = createApiClient(`http://127.0.0.1:${system.endpoint.port}`, API_KEY);
    for (const line of await SCENARIOS[name as keyof typeof SCENARIOS]({ environment, system, api }))
      console.log(`${name}: ${line}`);
  } catch (error) {
    console.error(environment.readLogTails());
    throw error;
  } finally {
    await environment.destroy();
  }
}
