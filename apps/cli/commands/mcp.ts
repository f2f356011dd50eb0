import type { Command } from 'commander';
import { addCommand, withSession } from '../define.ts';

export function addMcpCommand(fabric: Command): void {
  addCommand(fabric, 'mcp', 'Serve the Model Context Protocol on the standard input and output', ['', '--allow-writes'])
    .option('--allow-writes', 'add a tool that runs saga definitions')
    .action(
      withSession(async ({ client }, { allowWrites = false }: { allowWrites?: boolean }) => {
        const { serveMcp } = await import('../mcp/server.ts');
        serveMcp(client, { version: fabric.parent!.version()!, allowWrites });
      }),
    );
}
