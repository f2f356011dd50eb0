export const EXIT_CODES = { success: 0, error: 1, usage: 2, compensated: 3, gaps: 4, interrupted: 130 } as const;

/** An invalid command line. No request has been sent. */
export class UsageError extends Error {}

/** Several errors in the input. Each of `lines` starts with its location. */
export class ErrorList extends Error {
  constructor(readonly lines: readonly string[]) {
    super(lines.join('\n'));
  }
}

export function getSagaExitCode({ success, gaps }: { success: boolean; gaps: readonly unknown[] }): number {
  if (success) return EXIT_CODES.success;
  return gaps.length > 0 ? EXIT_CODES.gaps : EXIT_CODES.compensated;
}
