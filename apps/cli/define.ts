import { type Command, InvalidArgumentError, Option } from 'commander';
import type { Session } from './session.ts';

// Helpers for defining commands. Command modules must not import the SDK statically, so that `--help` starts quickly.

/** Adds a subcommand to `parent`. Each of `examples` is the arguments that follow the command's name. */
export function addCommand(parent: Command, usage: string, summary: string, examples: readonly string[]): Command {
  const subcommand = parent.command(usage).description(summary);
  const lines = examples.map((example) => `  ${getCommandPath(subcommand)} ${example}`.trimEnd());
  return subcommand.addHelpText('after', `\nExamples:\n${lines.join('\n')}`);
}

export function addCommandGroup(parent: Command, name: string, pluralName: string, summary: string): Command {
  return parent.command(name).alias(pluralName).description(summary).helpCommand(false);
}

/** Wraps `action` so that it receives a `Session` before the command's arguments and options. */
export function withSession<Rest extends unknown[]>(
  action: (session: Session, ...rest: Rest) => Promise<void>,
): (this: Command, ...rest: Rest) => Promise<void> {
  return async function (...rest) {
    const { Session } = await import('./session.ts');
    await action(new Session(this.optsWithGlobals()), ...rest);
  };
}

/** Creates an option that can be repeated, and collects its values in an array. */
export function createRepeatableOption(flags: string, description: string): Option {
  return new Option(flags, description).argParser((value, previous?: string[]) => [...(previous ?? []), value]);
}

/** Creates an option that can be repeated or take comma-separated values. */
export function createListOption(flags: string, description: string): Option {
  return new Option(flags, description).argParser((value, previous?: string[]) => [
    ...(previous ?? []),
    ...value.split(',').map((item) => item.trim()),
  ]);
}

export function createParamOption(): Option {
  return createRepeatableOption(
    '-p, --param <name=value,...>',
    'parameters; a value is text unless it is a number, true, false, null or JSON',
  );
}

/** Adds the options that `readSql` reads. */
export function withSqlOptions(command: Command): Command {
  return command
    .option('--sql <sql>', 'the statement')
    .option('-f, --file <file>', 'read the statement from a file, or with - from the standard input');
}

export function parsePositiveInteger(text: string): number {
  if (!/^[1-9]\d{0,14}$/.test(text)) throw new InvalidArgumentError('The value must be a positive integer.');
  return Number(text);
}

export function withPagingOptions(command: Command): Command {
  return command
    .option('--limit <n>', 'the page size (default: 50)', parsePositiveInteger)
    .option('--cursor <cursor>', 'continue from a previous page');
}

function getCommandPath(command: Command): string {
  return command.parent ? `${getCommandPath(command.parent)} ${command.name()}` : command.name();
}

export function createIfMatchOption(): Option {
  return new Option('--if-match <etag>', 'fail unless this etag, from the --json output, is still current');
}
