import { Argument, type Command } from 'commander';
import type { ActivityType, ConfigBlock, SagaResult } from '#client';
import { addCommand, withSession } from '../define.ts';
import { getSagaExitCode } from '../exit.ts';

const ACTIVITY_TYPES = ['connection', 'datasource', 'file', 'query', 'saga'].map((name) => `kiwi_fabric_${name}`);

export function addActivityCommand(fabric: Command): void {
  addCommand(fabric, 'activity', "Run an activity's config block, and print its output", [
    'kiwi_fabric_query block.json',
  ])
    .addArgument(new Argument('<type>', 'the activity').choices(ACTIVITY_TYPES))
    .argument('<file>', 'the config block, or - for the standard input')
    .action(
      withSession(async (session, type: ActivityType, file: string) => {
        const { inputsOfBlock, runActivity } = await import('#client');
        const block = await session.input.readObject<ConfigBlock>(file);
        const { baseUrl, apiKey } = inputsOfBlock(type, block);
        const connection = (baseUrl ?? apiKey) ? { baseUrl: session.options.url } : { connection: session.client };
        const output = await runActivity(type, block, connection);
        session.out.printJson(output);
        if (type === 'kiwi_fabric_saga') process.exitCode = getSagaExitCode(output as SagaResult);
      }),
    );
}
