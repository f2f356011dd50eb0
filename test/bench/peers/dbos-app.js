import { createServer } from 'node:http';
import { DBOS } from '@dbos-inc/dbos-sdk';
import { createTransactionalWriter } from './dbos-datasource.js';
import { sagas } from './sagas.js';

const writers = { shop: createTransactionalWriter('shop'), billing: createTransactionalWriter('billing') };
const engine = {
  step: (name, action) => DBOS.runStep(action, { name }),
  all: (steps) => Promise.all(steps),
  write: (database, query) => writers[database](query),
};
const runWorkflow = DBOS.registerWorkflow((input) => sagas[input.workload](engine, input), { name: 'saga' });

// Uses the default pool of ten connections, because a larger pool only increases the load on PostgreSQL.
DBOS.setConfig({ name: 'bench', systemDatabaseUrl: process.env.DATABASE_URL, logLevel: 'error' });
await DBOS.launch();

createServer((request, response) => {
  let body = '';
  request.on('data', (chunk) => (body += chunk));
  request.on('end', () => void runWorkflow(JSON.parse(body)).then((result) => response.end(JSON.stringify(result))));
}).listen(process.env.PORT, '127.0.0.1');
