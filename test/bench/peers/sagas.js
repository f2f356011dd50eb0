// The workloads as code for workflow engines. `../workloads.ts` defines the same workloads as Kiwi Fabric steps.
import { runCheckout } from './checkout.js';
import { createJsonClient } from './connections.js';

const postJson = createJsonClient(process.env.SERVICE_URL);

const INSERT_ORDER_QUERY = {
  name: 'order',
  text: 'INSERT INTO orders (item, reference, total) VALUES ($1, $2, 19.99) RETURNING *',
};
const DECREMENT_STOCK_QUERY = {
  name: 'stock',
  text: 'UPDATE stock SET quantity = quantity - 1 WHERE id = $1 RETURNING *',
};
const INSERT_ENTRY_QUERY = {
  name: 'entry',
  text: 'INSERT INTO ledger (order_id, amount) VALUES ($1, 19.99) RETURNING *',
};

async function runChain({ step }, { item, reference }, paths) {
  const outputs = [];
  for (const path of paths) {
    const after = outputs.at(-1)?.id;
    const output = await step(path, () => postJson(path, { item, reference, after }));
    if (!output) {
      for (const { id } of outputs.reverse()) await step('/undo', () => postJson('/undo', { id }));
      return { status: 'compensated' };
    }
    outputs.push(output);
  }
  return { status: 'succeeded' };
}

/**
 * The workflows by workload name. Each takes the engine's durable primitives: `step(name, action)`, `all(steps)`, and
 * `write(database, query)`, which resolves with the written row.
 */
export const sagas = {
  rest3: (engine, input) => runChain(engine, input, ['/do', '/do', '/do']),
  'rest3-fail': (engine, input) => runChain(engine, input, ['/do', '/do', '/reject']),
  checkout: runCheckout,

  async sql3({ write }, { item, reference }) {
    const order = await write('shop', { ...INSERT_ORDER_QUERY, values: [item, reference] });
    await write('shop', { ...DECREMENT_STOCK_QUERY, values: [item] });
    await write('shop', { ...INSERT_ENTRY_QUERY, values: [order.id] });
    return { status: 'succeeded' };
  },

  async diamond({ step, all }, { item, reference }) {
    const runCallStep = (after) => step('/do', () => postJson('/do', { item, reference, after }));
    const first = await runCallStep();
    const parallelOutputs = await all(Array.from({ length: 8 }, () => runCallStep(first.id)));
    await runCallStep(parallelOutputs[0].id);
    return { status: 'succeeded' };
  },
};
