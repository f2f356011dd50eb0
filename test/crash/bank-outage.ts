import type { Api } from '../support/api.ts';
import { startProxy } from '../support/proxy.ts';
import type { Service } from '../support/service.ts';
import { chainSteps } from '../support/steps.ts';
import { startPostgresBank } from './postgres-bank.ts';
import { buildCrashStep, buildDeposit, buildArray } from './steps.ts';

/**
 * Submits `sagaCount` sagas that each withdraw 1 from one of 10 accounts with a balance of 100, makes the database
 * unreachable, and then fails every saga. The source "service" must allow `sagaCount` concurrent calls. `resources`
 * takes ownership of the servers.
 */
export async function startBankOutage(api: Api, service: Service, sagaCount: number, resources: AsyncDisposableStack) {
  const bank = resources.adopt(await startPostgresBank(), (server) => server.destroy());
  const proxy = resources.adopt(await startProxy(bank.url), ({ close }) => close());
  await bank.resetAccounts(10, 100);
  await api.addDatabase('bank', proxy.toProxyUrl(bank.url));
  const releaseResponse = service.deferResponses('/charge');
  const charge = buildCrashStep('charge', { timeoutMs: 300_000 });
  const sagaIds = await Promise.all(
    buildArray(sagaCount, (index) =>
      api.submit({ steps: chainSteps(buildDeposit('reserve', index % 10, -1), charge) }),
    ),
  );
  await service.waitForCalls('/charge', sagaCount);
  const restoreNetwork = await proxy.makeUnreachable();
  releaseResponse({ status: 402 });
  return { bank, sagaIds, restoreNetwork };
}
