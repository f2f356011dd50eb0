import { CommanderError } from 'commander';
import { EXIT_CODES } from './exit.ts';
import { kiwi } from './program.ts';
import { formatFailure } from './terminal/failure.ts';

// A closed stdout does not end the command, so that it still exits with the saga's exit code.
process.stdout.on('error', (error) => {
  if (!isClosedPipe(error)) process.exitCode = 1;
});

kiwi.parseAsync().catch((error: unknown) => {
  // Commander has already printed its error message.
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? EXIT_CODES.success : EXIT_CODES.usage;
  else if (!isClosedPipe(error)) {
    const { lines, exitCode } = formatFailure(error);
    console.error(lines.join('\n'));
    process.exitCode = exitCode;
  }
});

/** Whether the reader of the output, such as `head`, has exited. That is not a failure. */
function isClosedPipe(error: unknown): boolean {
  return (error as NodeJS.ErrnoException).code === 'EPIPE';
}
