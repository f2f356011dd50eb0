import { defineLockTests } from './flow-control/locks.ts';
import { definePauseTests } from './flow-control/pauses.ts';
import { defineRateLimitTests } from './flow-control/rate-limits.ts';
import { useCluster } from '../support/cluster.ts';

const cluster = useCluster();

beforeAll(async () => {
  const { api } = await cluster.addNode();
  await cluster.addNode();
  await api.addService('service', cluster.service.url);
});
beforeEach(() => cluster.service.reset());

describe('a paused source', () => {
  definePauseTests(cluster);
});

describe('a rate limit', () => {
  defineRateLimitTests(cluster);
});

describe('locks', () => {
  defineLockTests(cluster);
});
