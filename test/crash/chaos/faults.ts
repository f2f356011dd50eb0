import { setTimeout as sleep } from 'node:timers/promises';
import type { SeededRandom } from '../../support/seeded-random.ts';
import { waitUntil } from '../../support/wait-until.ts';
import type { Proxy } from '../../support/proxy.ts';
import { buildArray } from '../steps.ts';
import type { ChaosEnvironment } from './environment.ts';
import { BANK_NAMES } from './transfers.ts';

export interface Fault {
  /** The affected component. Faults with the same target run sequentially; other faults may overlap. */
  readonly target: string;
  readonly name: string;
  /** Injects the fault, and resolves when the target has recovered. */
  inject(): Promise<void>;
}

/** A moment at which a fault destroyed a node's memory or the open connections to the service. */
export interface LossEvent {
  readonly target: string;
  readonly time: number;
}

/** Starts a fault, and returns the function that ends it. */
type StartFault = () => (() => unknown) | Promise<() => unknown>;

/** Longer than a node's lease of 10 s. */
const LEASE_EXPIRY_MS = 11_500;
const CLOCK_SKEW_MS = 31 * 86_400_000;

/**
 * Plans `faultCount` faults in rounds that contain each kind once, in a seeded order. Faults append to the returned
 * `losses` as they run.
 */
export function planFaults(random: SeededRandom, faultCount: number, outageMs: number, environment: ChaosEnvironment) {
  const { cluster, nodes, banks, bankProxies, serviceProxy } = environment;
  const { postgres, redis, queueProxy } = cluster;
  const losses: LossEvent[] = [];
  const recordLoss = (target: string) => losses.push({ target, time: Date.now() });
  const pickBank = () => {
    const index = random.nextInt(banks.length);
    return { name: `bank ${BANK_NAMES[index]}`, bank: banks[index]!, proxy: bankProxies[index]! };
  };

  function killNode(durationMs: number) {
    const { name, server } = random.pickItem(nodes);
    return createFault(name, 'kill -9', durationMs, async () => {
      await server.stop('SIGKILL');
      recordLoss(name);
      // A node fails to start while PostgreSQL or Redis is unavailable.
      return () => waitUntil(() => server.start(), 60_000);
    });
  }

  function freezeNode(durationMs: number) {
    const { name, server } = random.pickItem(nodes);
    return createFault(name, 'SIGSTOP', durationMs, () => {
      server.sendSignal('SIGSTOP');
      return () => server.sendSignal('SIGCONT');
    });
  }

  function skewClock() {
    const { name, server, clock } = random.pickItem(nodes);
    const skewMs = random.pickItem([CLOCK_SKEW_MS, -CLOCK_SKEW_MS]);
    return createFault(name, `clock 31 days ${skewMs > 0 ? 'ahead' : 'behind'}`, outageMs / 4, () => {
      clock.setTime(Date.now() + skewMs, [server]);
      return () => clock.setTime(Date.now(), [server]);
    });
  }

  function disconnectService(durationMs: number) {
    return createFault('the service', 'unreachable', durationMs, () => {
      recordLoss('service');
      return serviceProxy.makeUnreachable();
    });
  }

  function pickStoreProxies() {
    const affectedNodes = random.nextBoolean(0.5) ? nodes : [random.pickItem(nodes)];
    const target = `the state database connections of ${affectedNodes.map(({ name }) => name).join(', ')}`;
    return [target, affectedNodes.map(({ storeProxy }) => storeProxy)] as const;
  }

  const faultFactories: ((durationMs: number) => Fault)[] = [
    killNode,
    killNode,
    freezeNode,
    (durationMs) => freezeNode(LEASE_EXPIRY_MS + durationMs),
    skewClock,
    () => ({ target: 'Redis', name: 'flush', inject: () => redis.flush() }),
    (durationMs) => createFault('Redis', 'kill -9', durationMs, () => redis.stop().then(() => redis.start)),
    (durationMs) => {
      const mode = random.pickItem(['fast', 'immediate'] as const);
      const stop = () => postgres.stop(mode).then(() => postgres.start);
      return createFault('the state database', `${mode} stop`, durationMs, stop);
    },
    (durationMs) => {
      const { name, bank } = pickBank();
      return createFault(name, 'crash', durationMs, () => bank.crash().then(() => () => bank.start()));
    },
    (durationMs) => resetConnections(...pickStoreProxies(), 1000 + durationMs),
    (durationMs) => resetConnections('the Redis and bank connections', [queueProxy, ...bankProxies], durationMs),
    () => openBlackHole(...pickStoreProxies(), outageMs / 2),
    () => openBlackHole('the Redis connections', [queueProxy], outageMs / 2),
    () => {
      const { name, proxy } = pickBank();
      return openBlackHole(`the connections to ${name}`, [proxy], outageMs / 2);
    },
    () => {
      const { name, proxy } = pickBank();
      return createFault(`the network of ${name}`, 'unreachable', outageMs, proxy.makeUnreachable);
    },
    () => disconnectService(outageMs),
  ];
  const remainingFactories: typeof faultFactories = [];
  const faults = buildArray(faultCount, () => {
    if (remainingFactories.length === 0) remainingFactories.push(...faultFactories);
    return random.removeItem(remainingFactories)(random.nextInt(2000));
  });
  return { faults, losses };
}

function resetConnections(target: string, proxies: readonly Proxy[], durationMs: number): Fault {
  return createFault(target, 'reset', durationMs, () => {
    const resetAll = () => proxies.forEach((proxy) => proxy.disconnectAll());
    resetAll();
    const timer = setInterval(resetAll, 20);
    return () => clearInterval(timer);
  });
}

function openBlackHole(target: string, proxies: readonly Proxy[], durationMs: number): Fault {
  return createFault(target, 'black hole', durationMs, () => {
    const closers = proxies.map((proxy) => proxy.startBlackHole());
    return () => closers.forEach((close) => close());
  });
}

function createFault(target: string, description: string, durationMs: number, startFault: StartFault): Fault {
  return {
    target,
    name: `${description}, for ${durationMs} ms`,
    async inject() {
      const endFault = await startFault();
      await sleep(durationMs);
      await endFault();
    },
  };
}
