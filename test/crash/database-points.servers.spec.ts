import { getStepStatuses } from '../support/api.ts';
import { waitUntil } from '../support/wait-until.ts';
import { type Proxy, startProxy } from '../support/proxy.ts';
import type { Bank } from './bank.ts';
import { type Direction, DIRECTIONS, useCrashEnvironment } from './crash-environment.ts';
import { startMariaDbBank } from './mariadb-bank.ts';
import { startPostgresBank } from './postgres-bank.ts';
import { startSqliteBank } from './sqlite-bank.ts';
import { buildDeposit } from './steps.ts';

// An increment reveals a duplicate in either phase: the balance is 120 if applied twice, and 90 if undone twice.
const buildSubjectDeposit = (bank: string) => buildDeposit('subject', 0, 10, { table: `${bank}_accounts` });
const BALANCES = { action: { before: 100, after: 110 }, undo: { before: 110, after: 100 } };

const environment = useCrashEnvironment();

describe.each([
  { name: 'PostgreSQL', start: startPostgresBank },
  { name: 'MariaDB', start: startMariaDbBank },
  { name: 'SQLite', start: startSqliteBank },
])('a write to $name', ({ name, start }) => {
  // SQLite has no network, and its transactions end with their node.
  const isServer = name !== 'SQLite';
  const itOnServer = isServer ? it : it.skip;
  const DEPOSIT = buildSubjectDeposit(name);
  let bank: Bank;
  let bankProxy: Proxy;
  beforeAll(async () => {
    bank = await start();
    if (isServer) bankProxy = await startProxy(bank.url);
    await environment.api.addDatabase(name, isServer ? bankProxy.toProxyUrl(bank.url) : bank.url, {
      prefix: `${name}_`,
    });
  });
  beforeEach(() => bank.resetAccounts(1, 100));
  afterAll(() => Promise.all([bankProxy?.close(), bank.destroy()]));

  const expectBalance = async (balance: number) => expect(await bank.getBalances()).toEqual([balance]);

  /** Runs a saga until the subject's transaction in `direction` is blocked at `point`. */
  async function runUntilStalled(point: 'write' | 'commit', direction: Direction, subject: object = DEPOSIT) {
    const saga = environment.buildSaga(subject, direction);
    const claim = saga.pauseClaimReply();
    await saga.submit();
    await claim.waitUntilReached();
    const stall = await bank.stallTransactions(point);
    claim.resume();
    await stall.waitUntilBlocked();
    await expectBalance(BALANCES[direction.phase].before);
    return { saga, stall };
  }

  describe.each(DIRECTIONS)('$name, is applied exactly once', (direction) => {
    const { before, after } = BALANCES[direction.phase];

    it.each([
      { point: 'stored but not queued', pauseMethod: 'pauseFirstJob', storedStatus: 'pending', balance: before },
      { point: 'claimed but not sent', pauseMethod: 'pauseClaimReply', storedStatus: 'running', balance: before },
      {
        point: 'committed but not recorded',
        pauseMethod: 'pauseOutcomeCommit',
        storedStatus: 'running',
        balance: after,
      },
      {
        point: 'recorded but successors not queued',
        pauseMethod: 'pauseSuccessorsJob',
        storedStatus: 'succeeded',
        balance: after,
      },
    ] as const)('after a kill when $point', async ({ pauseMethod, storedStatus, balance }) => {
      const saga = environment.buildSaga(DEPOSIT, direction);
      const breakpoint = saga[pauseMethod]();
      await saga.submit();
      await breakpoint.waitUntilReached();
      await environment.killNode();
      expect(await saga.getStatus()).toBe(storedStatus);
      await expectBalance(balance);

      await environment.node.start();

      const result = await saga.expectFaultFreeResult();
      expect(result.steps[0].output).toEqual({ rowCount: 1, rows: [{ id: 0, balance: 110 }] });
      await expectBalance(after);
    });

    it("after a kill inside the target's transaction, which is still open when the retry starts", async () => {
      const { saga, stall } = await runUntilStalled('write', direction);
      await environment.killNode();

      await environment.node.start();
      await stall.waitUntilBlocked(2);
      await stall.release();

      await saga.expectFaultFreeResult();
      await expectBalance(after);
    });

    itOnServer("when the target's COMMIT reply is lost", async () => {
      const { saga, stall } = await runUntilStalled('commit', direction);
      bankProxy.pauseAllReplies();
      await stall.release();
      await waitUntil(() => expectBalance(after));
      expect(await saga.getStatus()).toBe('running');

      bankProxy.disconnectAll();

      await saga.expectFaultFreeResult();
      await expectBalance(after);
    });

    itOnServer('when the connection breaks during a COMMIT that completes after the retry has started', async () => {
      const { saga, stall } = await runUntilStalled('commit', direction);

      bankProxy.disconnectAll();
      await stall.waitUntilBlocked(2);
      await stall.release();

      await saga.expectFaultFreeResult();
      await expectBalance(after);
    });

    it('when the target crashes inside the transaction', async () => {
      const longRetry = { attempts: 20, backoffMs: 50 };
      const subject = { ...DEPOSIT, retry: longRetry, compensationRetry: longRetry };
      const { saga, stall } = await runUntilStalled('write', direction, subject);

      await bank.crash();
      await stall.release();
      await bank.start();

      await saga.expectFaultFreeResult();
      await expectBalance(after);
    });
  });

  describe('with no attempt left', () => {
    const [forwardDirection] = DIRECTIONS;
    const lastAttempt = { ...DEPOSIT, retry: { attempts: 1 } };

    itOnServer('is resolved as applied when its COMMIT completes late', async () => {
      const { saga, stall } = await runUntilStalled('commit', forwardDirection, lastAttempt);

      bankProxy.disconnectAll();
      await stall.waitUntilBlocked(2);
      await stall.release();

      await saga.expectFaultFreeResult();
      await expectBalance(110);
    });

    it('is resolved as not applied when the target crashes inside the transaction', async () => {
      const { saga, stall } = await runUntilStalled('write', forwardDirection, lastAttempt);

      await bank.crash();
      await stall.release();
      await bank.start();

      const result = await saga.waitForResult();
      expect(result).toMatchObject({ status: 'compensated', gaps: [] });
      expect(getStepStatuses(result).subject).toBe('failed');
      await expectBalance(100);
    });
  });
});
