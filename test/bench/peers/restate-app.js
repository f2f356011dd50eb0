import { createServer } from 'node:http2';
import * as restate from '@restatedev/restate-sdk';
import { queryRow } from './connections.js';
import { sagas } from './sagas.js';

const createEngine = (context) => ({
  step: (name, action) => context.run(name, action),
  all: (steps) => restate.RestatePromise.all(steps),
  // Restate has no transactional step, so this write may be repeated after a crash.
  write: (database, query) => context.run(query.name, () => queryRow(database, query)),
});

// A plain service with no idempotency key is the cheapest kind of invocation.
const service = restate.service({
  name: 'sagas',
  handlers: { run: (context, input) => sagas[input.workload](createEngine(context), input) },
});

createServer(restate.createEndpointHandler({ services: [service] })).listen(process.env.PORT, '127.0.0.1');
