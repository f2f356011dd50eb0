import { createRequire } from 'node:module';
import type { Command } from 'commander';
import { addCommand } from '../define.ts';

const SETTING_BY_OPTION = { port: 'PORT', host: 'HOST', dataDir: 'KIWI_DATA_DIR', apiKey: 'KIWI_API_KEY' };

export function addServeCommand(fabric: Command): void {
  addCommand(fabric, 'serve', 'Start the server, with its settings from the environment', [
    '',
    '--port 9000 --data-dir ~/kiwi',
  ])
    .option('--port <port>', 'the port to listen on (default: 8080, env: PORT)')
    .option('--host <host>', 'the address to listen on (default: 127.0.0.1, env: HOST)')
    .option('--data-dir <directory>', 'the data directory (default: .kiwi, env: KIWI_DATA_DIR)')
    .action((_options, serve: Command) => {
      const options = serve.optsWithGlobals<Record<string, string | undefined>>();
      for (const [option, setting] of Object.entries(SETTING_BY_OPTION))
        if (options[option] !== undefined) process.env[setting] = options[option];
      // Run the server in this process, so that it receives signals. `require` leaves libuv's thread pool unused, so
      // the server can still set its size.
      createRequire(import.meta.url)('../../server/start.cjs');
    });
}
