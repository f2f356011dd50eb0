import { createRequire } from 'node:module';
import { Command, Option } from 'commander';
import { addActivityCommand } from './commands/activity.ts';
import { addApplyCommands } from './commands/apply.ts';
import { addAskCommands } from './commands/ask.ts';
import { addAuditCommand } from './commands/audit.ts';
import { addBulkCommands } from './commands/bulk.ts';
import { addCapabilityCommands } from './commands/capabilities.ts';
import { addDefinitionCommands } from './commands/definitions.ts';
import { addFileCommands } from './commands/files.ts';
import { addGapCommands } from './commands/gaps.ts';
import { addKeyCommands } from './commands/keys.ts';
import { addLockCommands } from './commands/locks.ts';
import { addMcpCommand } from './commands/mcp.ts';
import { addQueryCommands } from './commands/queries.ts';
import { addSagaCommands } from './commands/sagas.ts';
import { addServeCommand } from './commands/serve.ts';
import { addSourceCommands } from './commands/sources.ts';
import { addStorageCommands } from './commands/storages.ts';
import { addTypesCommand } from './commands/types.ts';
import { addVirtualTableCommands } from './commands/virtual-tables.ts';

const { version } = createRequire(import.meta.url)('kiwifabric/package.json') as { version: string };

const HELP_SECTIONS = {
  'Server:': [addServeCommand, addKeyCommands, addAuditCommand],
  'Queries:': [addQueryCommands, addVirtualTableCommands, addAskCommands],
  'Sagas:': [addSagaCommands, addGapCommands, addLockCommands, addBulkCommands, addDefinitionCommands],
  'Catalog:': [addSourceCommands, addCapabilityCommands, addFileCommands, addStorageCommands],
  'Sagas as code:': [addApplyCommands, addTypesCommand, addMcpCommand],
  'Kiwi Flow:': [addActivityCommand],
};

const HELP_EPILOGUE = `
Examples:
  kiwi fabric serve
  kiwi fabric file upload sales.csv
  kiwi fabric query "SELECT TOP 10 * FROM sales"
  kiwi fabric saga run checkout.json

Each command has its own --help.
Exit codes: 0 success, 1 error, 2 usage, 3 compensated, 4 gaps.`;

export const kiwi = new Command('kiwi').version(version).exitOverride().configureHelp({ showGlobalOptions: true });
const fabric = kiwi
  .command('fabric')
  .description('Sagas and SQL across databases, services and files')
  .helpCommand(false)
  .addOption(new Option('--url <url>', "the server's address").env('KIWI_URL').default('http://127.0.0.1:8080'))
  .addOption(new Option('--api-key <key>', 'the API key').env('KIWI_API_KEY'))
  .option('--team <team>', 'the team to act as, for a key that sees all teams')
  .option('--json', 'print JSON, for scripts')
  .addHelpText('after', HELP_EPILOGUE);
for (const [heading, groups] of Object.entries(HELP_SECTIONS))
  for (const addCommands of groups) addCommands(fabric.commandsGroup(heading));
