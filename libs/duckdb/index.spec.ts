import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { quoteText } from '#connector';
import { openDuckDb } from './index.ts';

// In DuckDB 2.0.0, about one in 200 such statements hung.
it('ends every statement that is interrupted while it writes a file', async () => {
  const directory = await mkdtemp(join(tmpdir(), 'kiwi-duckdb-'));
  const instance = await openDuckDb({});
  const connection = await instance.connect();
  const interruptTimer = setInterval(() => connection.interrupt(), 1);
  const sql = `COPY (SELECT a.range FROM range(99999) a, range(99999) b) TO ${quoteText(join(directory, 'rows'))}
    (FORMAT csv, USE_TMP_FILE false, PRESERVE_ORDER false)`;

  try {
    for (let iteration = 0; iteration < 1000; iteration++)
      await expect(connection.run(sql)).rejects.toThrow(/interrupt/i);
  } finally {
    clearInterval(interruptTimer);
    connection.closeSync();
    instance.closeSync();
    await rm(directory, { recursive: true });
  }
});
