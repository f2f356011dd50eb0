import { setFlagsFromString } from 'node:v8';
import { PGlite } from '@electric-sql/pglite';
import { exitWithParent } from '#runtime/child-process';

exitWithParent();
// This process exits too soon to benefit from optimizing its WebAssembly.
setFlagsFromString('--no-wasm-tier-up --no-wasm-dynamic-tiering');
const database = await PGlite.create(process.argv[2], { initDbStartParams: ['--wal-segsize=4'] });
// No client can connect to the templates to vacuum them, so wraparound protection would eventually block all writes.
for (const template of ['template0', 'template1']) {
  await database.exec(`ALTER DATABASE ${template} IS_TEMPLATE false`);
  await database.exec(`DROP DATABASE ${template}`);
}
await database.close();
process.exit(0);
