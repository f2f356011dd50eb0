import type { Command } from 'commander';
import { readTableUnderHeading } from '../../test/docs/manual.ts';
import { kiwi } from './program.ts';

const [fabric] = kiwi.commands as [Command];
const leafCommands = fabric.commands.flatMap((command) => (command.commands.length > 0 ? command.commands : [command]));
const getCommandName = (leaf: Command) =>
  leaf.parent === fabric ? leaf.name() : `${leaf.parent!.name()} ${leaf.name()}`;

it.each(leafCommands.map((leaf) => [getCommandName(leaf), leaf] as const))(
  '"%s" has examples, and accepts them',
  (_name, leaf) => {
    let help = '';
    let runCount = 0;
    leaf.configureOutput({ writeOut: (text) => (help += text) }).action(() => {
      runCount++;
    });
    leaf.outputHelp();
    const examples = help.split('Examples:\n')[1]!.trim().split('\n');

    for (const example of examples) {
      const tokens = [...example.replace(/ [<>] [\w./-]+$/, '').matchAll(/"([^"]*)"|'([^']*)'|(\S+)/g)];
      kiwi.parse(
        tokens
          .slice(1)
          .map(
            ([, doubleQuotedText, singleQuotedText, unquotedText]) =>
              doubleQuotedText ?? singleQuotedText ?? unquotedText!,
          ),
        { from: 'user' },
      );
    }

    expect(runCount).toBe(examples.length);
  },
);

it('has exactly the commands that docs/cli.md lists', () => {
  const extractNames = (cell: string) => cell.replaceAll(/\(.*?\)/g, '').match(/[\w-]+/g);

  const documentedCommands = readTableUnderHeading('Commands', 'docs/cli.md').flatMap(
    ([names, subcommands]) =>
      extractNames(subcommands!)?.map((name) => `${extractNames(names!)![0]} ${name}`) ?? extractNames(names!)!,
  );

  expect(documentedCommands.toSorted()).toEqual(leafCommands.map(getCommandName).toSorted());
});
