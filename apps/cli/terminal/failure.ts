import { getSystemErrorMap } from 'node:util';
import type { KiwiFabricError } from '#client';
import { ErrorList, EXIT_CODES, UsageError } from '../exit.ts';
import { applyStyle, escapeLine, quoteShellArgument } from './text.ts';

/** Matches server hints that are only useful to callers of the HTTP API. The CLI omits them. */
const HTTP_HINT_PATTERN = /\/docs|\/api\/|\bGET\b|percent-encoded/;
const CLI_HINTS: Partial<Record<KiwiFabricError['code'], string>> = {
  UNAUTHENTICATED: 'Check KIWI_API_KEY or --api-key.',
  UNREACHABLE: 'Check KIWI_URL or --url, and that the server is running.',
};

/**
 * Returns the exit code and the lines to print for `error`: a summary, then each validation issue if there are several.
 */
export function formatFailure(error: unknown): { lines: string[]; exitCode: number } {
  const [first, ...rest] = describeError(error as Error).map(escapeLine);
  return {
    lines: [`${applyStyle('red', 'error:', process.stderr)} ${first}`, ...rest],
    exitCode: error instanceof UsageError ? EXIT_CODES.usage : EXIT_CODES.error,
  };
}

function describeError(error: Error): string[] {
  if (error instanceof ErrorList) {
    const { lines } = error;
    return lines.length === 1 ? [...lines] : [`There are ${lines.length} errors.`, ...lines.map((line) => `  ${line}`)];
  }
  const { errno, path } = error as NodeJS.ErrnoException;
  if (errno && path) return [`${path}: ${getSystemErrorMap().get(errno)?.[1]}.`];
  if (error.name !== 'KiwiFabricError') return [error.message];

  const { code, message, hint, errors, sagaId } = error as KiwiFabricError;
  if (sagaId !== undefined && (code === 'UNREACHABLE' || code === 'UNAVAILABLE'))
    return [
      `${message} Try again with the id ${quoteShellArgument(sagaId)} (for "saga run", as --id), so that the saga cannot run twice.`,
    ];
  if (errors.length <= 1) return [appendHint(message, CLI_HINTS[code] ?? hint)];
  return [
    `The request has ${errors.length} errors.`,
    ...errors.map(({ pointer, detail, hint }) => `  ${pointer}: ${appendHint(detail, hint)}`),
  ];
}

export function appendHint(detail: string, hint: string | undefined): string {
  return hint && !HTTP_HINT_PATTERN.test(hint) ? `${detail} ${hint}` : detail;
}
