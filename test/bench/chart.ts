import { computeMetricMedian, type Result } from './report.ts';

const [LABEL_WIDTH, MAX_BAR_WIDTH, ROW_HEIGHT] = [210, 360, 20];

/** Returns an SVG bar chart of sagas per second, with one group of bars per case. Omits cases with one caller. */
export function renderChart(allResults: Result[]): string {
  const results = allResults.filter(({ benchmarkCase }) => benchmarkCase.callerCount > 1);
  const maxRate = Math.max(...results.map((result) => computeMetricMedian(result, 'perSecond')));
  let y = 24;
  const rows = results.map((result, index) => {
    const isFirstInGroup = result.benchmarkCase !== results[index - 1]?.benchmarkCase;
    y += isFirstInGroup ? 1.5 * ROW_HEIGHT : ROW_HEIGHT;
    const rate = computeMetricMedian(result, 'perSecond');
    const width = Math.round((MAX_BAR_WIDTH * rate) / maxRate);
    return [
      isFirstInGroup
        ? `<text x="10" y="${y}" font-weight="bold">${result.benchmarkCase.workload.name} × ${result.benchmarkCase.callerCount}</text>`
        : '',
      `<text x="${LABEL_WIDTH - 8}" y="${y}" text-anchor="end">${result.system}</text>`,
      `<rect x="${LABEL_WIDTH}" y="${y - 13}" width="${width}" height="16" fill="${result.isPeer ? '#9aa0a6' : '#4c8c2b'}"/>`,
      `<text x="${LABEL_WIDTH + width + 6}" y="${y}">${rate.toFixed(0)}</text>`,
    ].join('');
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="630" height="${y + ROW_HEIGHT}" font-family="sans-serif" font-size="13">`,
    '<rect width="100%" height="100%" fill="white"/><text x="10" y="24" font-size="15">Sagas per second</text>',
    ...rows,
    '</svg>\n',
  ].join('\n');
}
