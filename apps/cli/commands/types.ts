import { mkdir, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { Command } from 'commander';
import { addCommand, withSession } from '../define.ts';

export function addTypesCommand(fabric: Command): void {
  addCommand(fabric, 'types', 'Print TypeScript types, with which the SDK checks sagas at compile time', [
    '> src/kiwi-catalog.d.ts',
    '--output src/kiwi-catalog.d.ts',
  ])
    .option('-o, --output <file>', 'write them to a file')
    .action(
      withSession(async ({ client, out }, { output }: { output?: string }) => {
        const [{ generateTypes }, capabilities, virtualTables, definitions] = await Promise.all([
          import('../types/generate-types.ts'),
          client.listCapabilities(),
          client.listVirtualTables(),
          client.listDefinitions(),
        ]);
        const text = generateTypes({ capabilities, virtualTables, definitions });
        if (output === undefined) return out.printText(text.trimEnd());
        await mkdir(dirname(output), { recursive: true });
        await writeFile(output, text);
      }),
    );
}
