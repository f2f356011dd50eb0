import type { Command } from 'commander';
import type { ApplyRequest, JsonObject, KiwiFabricError } from '#client';
import { formatCountWithNoun } from '#client/formatting';
import { addCommand, withSession } from '../define.ts';

export function addApplyCommands(fabric: Command): void {
  addCommand(fabric, 'apply <directory>', "Make the server match a directory's YAML and JSON files", [
    'fabric --dry-run',
    'fabric --prune',
  ])
    .option('--dry-run', 'check everything and print the differences, but change nothing')
    .option('--prune', 'also delete what an earlier apply declared and the directory no longer has')
    .option('--set <name>', 'a name for this directory, if a server has several (default: "default")')
    .action(
      withSession(async ({ client, out }, directory: string, options: Omit<ApplyRequest, 'resources'>) => {
        const { readResourceDirectory } = await import('../resources/read-directory.ts');
        const { locateIssues, printChanges } = await import('../resources/report.ts');
        const documents = await readResourceDirectory(directory, process.env);
        const resources = documents.map(({ resource }) => resource) as unknown as ApplyRequest['resources'];
        const result = await client.applyResources({ resources, ...options }).catch((error: unknown) => {
          throw locateIssues(error as KiwiFabricError, documents);
        });
        out.printResult(result, () => printChanges(out, result, options.dryRun === true));
      }),
    );

  addCommand(fabric, 'export <directory>', "Write the server's configuration as files for apply", ['fabric']).action(
    withSession(async ({ client, out }, directory: string) => {
      const { writeResourceDirectory } = await import('../resources/write-directory.ts');
      const resources = await client.exportResources();
      const variables = await writeResourceDirectory(directory, resources as unknown as JsonObject[]);
      out.printResult({ resourceCount: resources.length, variables }, () => {
        out.printLine(`Wrote ${formatCountWithNoun(resources.length, 'resource')} to ${directory}.`);
        if (variables.length > 0) out.printNote(`Set these variables before you apply it: ${variables.join(', ')}`);
        for (const resource of resources) {
          if (resource.kind === 'DataSource' && resource.type === 'File' && !resource.file)
            out.printNote(`The upload of the source "${resource.name}" is not included, so only this server has it.`);
        }
      });
    }),
  );
}
