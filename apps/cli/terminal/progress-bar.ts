import { formatBytes } from '#client/formatting';

const BAR_WIDTH = 24;

/**
 * Runs `operation` with a progress bar on the standard error, if that is a terminal. `describeProgress` returns the
 * text beside the bar.
 */
export async function withProgressBar<Result>(
  operation: (onProgress: (doneCount: number, totalCount: number) => void) => Promise<Result>,
  describeProgress = describeUpload,
): Promise<Result> {
  const { stderr } = process;
  let isFinished = false;
  const drawLine = (text: string): void => {
    if (stderr.isTTY && !isFinished) stderr.write(`\r${text.slice(0, (stderr.columns || 80) - 1)}\u001b[K`);
  };
  try {
    return await operation((doneCount, totalCount) => {
      const fraction = totalCount === 0 ? 1 : doneCount / totalCount;
      const bar = '█'.repeat(Math.floor(fraction * BAR_WIDTH)).padEnd(BAR_WIDTH, '░');
      drawLine(`${bar} ${String(Math.floor(fraction * 100)).padStart(3)}%  ${describeProgress(doneCount, totalCount)}`);
    });
  } finally {
    drawLine('');
    isFinished = true;
  }
}

function describeUpload(sentBytes: number, totalBytes: number): string {
  return sentBytes < totalBytes
    ? `${formatBytes(sentBytes)} of ${formatBytes(totalBytes)}`
    : `${formatBytes(totalBytes)}, waiting for the server`;
}
