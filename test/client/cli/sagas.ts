import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { waitUntil } from '../../support/wait-until.ts';
import { ADMIN_KEY } from '../../support/fabric.ts';
import { findFreePort } from '../../support/free-port.ts';
import { buildCallStep, chainSteps, buildRejectedStep } from '../../support/steps.ts';
import { runProcess } from '../kiwi.ts';
import {
  stack,
  ESCAPE_SEQUENCES,
  buildSpawnOptions,
  buildArgs,
  runCli,
  getCliOutput,
  getCliJson,
  writeTestFile,
} from './environment.ts';

describe('sagas', () => {
  it('prints step events as they occur, and leaves the saga running on SIGINT', async () => {
    const releaseResponse = stack.service.deferResponses('/second');
    await writeTestFile('slow.json', chainSteps(buildCallStep('first'), buildCallStep('second')));
    const child = spawn(process.execPath, buildArgs('saga run slow.json --id slow', []), buildSpawnOptions());
    let output = '';
    child.stdout.on('data', (chunk) => (output += chunk));

    await waitUntil(() => expect(output).toMatch(/first succeeded\n.*second started\n$/));
    child.kill('SIGINT');
    expect(await once(child, 'close')).toEqual([130, null]);
    releaseResponse();

    expect(await getCliOutput('saga watch slow')).toMatch(/second succeeded\n.*saga succeeded\n$/);
  });

  it('exits with 3 when the saga is compensated, and with 4 when it has a gap', async () => {
    await writeTestFile('fails.json', { steps: [buildCallStep('first'), buildRejectedStep('first')] });
    const compensatedRun = await runCli('saga run fails.json --json');
    stack.service.on('/first/undo', { status: 400 });

    const resultWithGap = await runCli('saga run fails.json --id', "Bo's");

    expect([compensatedRun.code, JSON.parse(compensatedRun.stdout).status, resultWithGap.code]).toEqual([
      3,
      'compensated',
      4,
    ]);
    expect(resultWithGap.stdout).toContain(String.raw`kiwi fabric gap repair 'Bo'\''s' first retry`);
    expect(await getCliOutput('gap list')).toMatch(/Bo's +first +compensation_failed/);
    stack.service.reset();
    expect(await getCliOutput("gap repair Bo's first retry")).toMatch(/status +compensated\n/);
  });

  it('forces an undo only over the values in --expected-gaps', async () => {
    const setBody = (body: string) =>
      stack.api.run({
        steps: [{ id: 'edit', operation: 'update', table: 'notes', setClauses: { body }, filter: { id: 3 } }],
      });
    const insertStep = { id: 'add', operation: 'insert', table: 'notes', payload: { id: 3, body: 'Written' } };
    const waitStep = { id: 'approval', operation: 'wait', signal: 'go' };
    await stack.api.submit({ sagaId: 'forced', steps: chainSteps(insertStep, waitStep) });
    await waitUntil(async () => expect((await stack.api.getSaga('forced')).steps[1].status).toBe('waiting'));
    await setBody(ESCAPE_SEQUENCES);
    await stack.api.requestOk('POST', '/api/sagas/forced/cancel');
    await stack.api.waitUntilInactive('forced');
    const shownGaps = await getCliOutput('gap show forced --json');
    const forceUndo = async (gaps: string) => {
      await writeTestFile('gaps.json', gaps);
      return runCli('gap repair forced add force --expected-gaps gaps.json');
    };

    const runWithoutGap = await forceUndo('[]');
    const staleRun = await forceUndo(shownGaps.replaceAll('title', 'other'));
    const currentRun = await forceUndo(shownGaps);

    expect([runWithoutGap.code, staleRun.code, currentRun.code]).toEqual([1, 1, 0]);
    expect(runWithoutGap.stderr).toContain('--expected-gaps has no gap of step "add"');
    expect(staleRun.stderr).toContain('differ from "expectedDetails"');
    expect(currentRun.stdout).toMatch(/status +compensated\n/);
  });

  it('runs a definition, signals one run and cancels another', async () => {
    const actionBody = { by: { $from: 'steps.approval.body.by' }, n: { $from: 'parameters.n' } };
    await writeTestFile('approval.json', [
      { id: 'approval', operation: 'wait', signal: 'ok' },
      buildCallStep('ship', { actionBody }),
    ]);
    await getCliOutput('definition save approval approval.json');
    const startSaga = async () =>
      (await getCliOutput('saga run --definition approval -p n=9007199254740993 --detach')).trim();
    const [approvedSagaId, cancelledSagaId] = await Promise.all([startSaga(), startSaga()]);

    await getCliOutput(`saga signal ${approvedSagaId} ok {"by":"Grace"}`);

    expect(await stack.service.waitForCalls('/ship')).toMatchObject([{ body: '{"by":"Grace","n":9007199254740993}' }]);
    expect(await runCli(`saga cancel ${cancelledSagaId} --watch`)).toMatchObject({ code: 3 });
    await writeTestFile('again.json', await getCliOutput('definition show approval 1'));
    expect(await getCliJson('definition save approval again.json -p n=1 --cron', '0 0 1 1 *')).toMatchObject({
      version: 2,
      schedule: { cron: '0 0 1 1 *', parameters: { n: 1 } },
    });
  });

  it('saves, pauses and lists a trigger', async () => {
    const connectionStringTemplate = `amqp://127.0.0.1:${await findFreePort()}`;
    await stack.api.requestOk('POST', '/api/datasources', { name: 'events', type: 'Queue', connectionStringTemplate });
    await writeTestFile('consumer.json', [buildCallStep('order')]);

    await getCliOutput('definition save consumer consumer.json --trigger-source events --trigger-queue orders');

    expect(await getCliOutput('definition pause consumer')).toBe('Paused the trigger of "consumer".\n');
    expect(await getCliOutput('definition list')).toContain('events/orders (paused)');
    await stack.api.requestOk('DELETE', '/api/datasources/events');
  });

  it("lists a definition's parameters, and shows its parameterSchema and output", async () => {
    const parameterSchema = { required: ['sku'], properties: { sku: { type: 'string' }, quantity: { default: 1 } } };
    const output = { sku: { $from: 'parameters.sku' } };
    await writeTestFile('typed.json', { parameterSchema, output, steps: [buildCallStep('order')] });

    await getCliOutput('definition save typed typed.json');

    expect(await getCliOutput('definition list')).toContain('sku [quantity]');
    expect(JSON.parse(await getCliOutput('definition show typed'))).toMatchObject({ parameterSchema, output });
  });

  it('prints each validation issue of a plan', async () => {
    await writeTestFile('wrong.json', [buildCallStep('a', { dependsOn: ['b'] }), buildCallStep('c', { tabel: 1 })]);

    const { code, stderr } = await runCli('saga plan wrong.json');

    expect(code).toBe(1);
    expect(stderr).toMatch(/^error: The request has 2 errors.\n( {2}\/steps\/.*\n){2}$/);
  });

  it("runs an activity's config block with the apiKey input of the block", async () => {
    const steps = { name: 'steps', value: [buildCallStep('first'), buildRejectedStep('first')] };
    const block = { inputs: [steps, { name: 'apiKey', value: ADMIN_KEY }] };

    const { code, stdout } = await runProcess(
      process.execPath,
      buildArgs('activity kiwi_fabric_saga -', []),
      buildSpawnOptions({ KIWI_API_KEY: '' }),
      JSON.stringify(block),
    );

    expect([code, JSON.parse(stdout).success]).toEqual([3, false]);
  });
});

it('pauses and resumes a source, lists locks, and shows what a saga waits for', async () => {
  await getCliOutput('source pause service');
  const sagaId = await stack.api.submit({ sagaId: 'holder', locks: ['copy:1'], steps: [buildCallStep('rent')] });
  await waitUntil(async () => expect(await stack.api.getSaga(sagaId)).toHaveProperty('waitingFor'));

  const [sagaText, lockText] = await Promise.all([getCliOutput('saga show holder'), getCliOutput('lock list')]);
  await getCliOutput('source resume service');

  expect(sagaText).toContain('the paused source "service"');
  expect(lockText).toMatch(/copy:1\s+holder\s+0/);
  expect((await stack.api.waitUntilInactive(sagaId)).status).toBe('succeeded');
});
