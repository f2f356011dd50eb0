import { execFile } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { seedEmbeddedDirectory } from '../../../test/support/embedded-database.ts';

// kill -9 does not discard the page cache, so only a failing fsync shows whether a commit waits for fsync.
it('exits without acknowledging a commit whose fsync fails', async () => {
  const directory = await mkdtemp(join(tmpdir(), 'kiwi-fsync-'));
  await seedEmbeddedDirectory(directory);
  const script = `
    import fs from 'node:fs';
    import { syncBuiltinESMExports } from 'node:module';
    import { Backend } from './libs/database/embedded/backend.ts';
    const backend = await Backend.open(process.argv[1]);
    backend.query('CREATE TABLE t (id int)');
    fs.fsyncSync = () => { throw new Error('EIO'); };
    syncBuiltinESMExports();
    console.log(backend.query("SELECT 'read'")[0]);
    backend.query('INSERT INTO t VALUES (1)');
    console.log('acknowledged');`;

  const childResult = promisify(execFile)(process.execPath, [
    '--import=tsx',
    '--input-type=module',
    '-e',
    script,
    join(directory, 'data'),
  ]);

  await expect(childResult.finally(() => rm(directory, { recursive: true }))).rejects.toMatchObject({
    code: 1,
    stdout: 'read\n',
    stderr: 'The embedded database cannot write to disk: EIO\n',
  });
});
