import { buildSagaPath } from '../../support/api.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { listSagaIds, runCli, stack } from './environment.ts';

const EVERY_SECOND = '* * * * * *';
const steps = [{ id: 'approval', operation: 'wait', signal: 'go' }];
const getDefinition = (name: string) => stack.api.requestOk('GET', `/api/saga-definitions/${name}`);
const waitForRuns = (name: string, count: number) =>
  waitUntil(async () => {
    const sagaIds = await listSagaIds(`name=${name}`);
    expect(sagaIds.length).toBeGreaterThanOrEqual(count);
    return sagaIds;
  });

describe('a schedule', () => {
  it('with overlap "skip" starts no saga until that of the previous run has ended', async () => {
    await runCli('definition save serial - --cron @secondly --overlap skip', JSON.stringify(steps));
    const [firstSagaId] = await waitForRuns('serial', 1);

    await waitUntil(async () =>
      expect((await getDefinition('serial')).lastError).toContain(`skipped, because "${firstSagaId}" is unfinished`),
    );
    expect(await listSagaIds('name=serial')).toEqual([firstSagaId]);
    await stack.api.requestOk('POST', `${buildSagaPath(firstSagaId!)}/signals/go`);

    expect(await waitForRuns('serial', 2)).toHaveLength(2);
    await stack.api.requestOk('DELETE', '/api/saga-definitions/serial');
  });

  it('starts no saga while it is paused, and does not make up the missed runs', async () => {
    const path = '/api/saga-definitions/paused';
    await stack.api.requestOk('PUT', path, { steps, schedule: { cron: EVERY_SECOND, paused: true } });
    await stack.api.requestOk('PUT', '/api/saga-definitions/clock', { steps, schedule: { cron: EVERY_SECOND } });
    const [clockSagaId] = await waitForRuns('clock', 2);
    expect((await runCli('definition pause clock')).stdout).toBe('Paused the schedule of "clock".\n');
    expect(await getDefinition('clock')).not.toHaveProperty('nextRunAt');
    expect(await listSagaIds('name=paused')).toEqual([]);

    expect((await runCli('definition resume paused')).stdout).toMatch(
      /^Resumed the schedule of "paused". It runs next/,
    );

    const getRunTime = (sagaId: string) => Date.parse(sagaId.split('@')[1]!);
    expect(getRunTime((await waitForRuns('paused', 1)).at(-1)!)).toBeGreaterThan(getRunTime(clockSagaId!));
    await stack.api.requestOk('DELETE', path);
  });
});
