import { Copy, History } from 'lucide-react';
import type { ReactNode } from 'react';
import { toCsv } from '#client';
import { formatCount, formatDuration, formatCountWithNoun, padDecimals } from '#client/formatting';
import { buildUrl } from '../shell/router.ts';
import { Button, LinkButton } from '../ui/button.tsx';
import { copyText } from '../ui/clipboard.ts';
import { ErrorAlert } from '../ui/error-alert.tsx';
import { Loading } from '../ui/loaded.tsx';
import { Notice } from '../ui/notice.tsx';
import { showToast } from '../ui/toasts.tsx';
import { formatFullValue } from './column-format.ts';
import { ExportButtons } from './export-buttons.tsx';
import { Grid } from './grid.tsx';
import type { QueryRun, QueryRunner, Result, Statement } from './query-runner.ts';

/** As many rows and cells as a browser tab can keep in memory without slowing down. */
const MAX_DISPLAYED_ROWS = 200_000;
const MAX_DISPLAYED_CELLS = 1_000_000;

export function Results({
  run: { statement, result, error },
  runner,
}: {
  run: QueryRun;
  runner: QueryRunner;
}): ReactNode {
  if (!result) return error ? <ErrorAlert error={error} /> : <Loading />;
  const maxRows = Math.min(MAX_DISPLAYED_ROWS, Math.floor(MAX_DISPLAYED_CELLS / result.columns.length));
  return (
    <>
      {result.isTruncated && (
        <Notice tone="warn">
          <div className="row">
            These are the first {formatCount(result.rows.length)} rows. An export saves them all.
            {maxRows > result.rows.length && (
              <Button onClick={() => void runner.start(statement, maxRows)}>
                Run again for up to {formatCount(maxRows)}
              </Button>
            )}
          </div>
        </Notice>
      )}
      <Grid key={result.requestId} label="Rows" result={result} />
    </>
  );
}

export function ResultActions({ result, statement }: { result: Result; statement: Statement }): ReactNode {
  const { rows, totalMs, isTruncated, requestId } = result;
  const copyRows = async (): Promise<void> => {
    if (await copyText(toCsv(withFormattedDecimals(result), '\t')))
      showToast(`Copied ${formatCountWithNoun(rows.length, 'row')}, ready for a spreadsheet.`);
  };
  return (
    <>
      <span className="muted result-count" role="status">
        {isTruncated && 'Over '}
        {formatCountWithNoun(rows.length, 'row')} in {formatDuration(totalMs)}
      </span>
      <LinkButton kind="quiet" icon={History} to={buildUrl('query-log', requestId)}>
        Log entry
      </LinkButton>
      <Button kind="quiet" icon={Copy} onClick={() => void copyRows()}>
        Copy
      </Button>
      <ExportButtons statement={statement} />
    </>
  );
}

/** Returns `result` with each decimal as text with its column's scale, as in the server's CSV. */
function withFormattedDecimals(result: Result): Result {
  const decimalColumns = result.columns.filter(({ type }) => type === 'decimal');
  const rows = result.rows.map((row) => {
    const formattedRow = { ...row };
    for (const { name, type, scale = 0 } of decimalColumns)
      if (row[name] !== null) formattedRow[name] = padDecimals(formatFullValue(row[name], type), scale);
    return formattedRow;
  });
  return { ...result, rows };
}
