import { computePercentile, type BenchmarkCase, formatCallers, type Measurement } from './measure.ts';

export interface Result {
  benchmarkCase: BenchmarkCase;
  system: string;
  isPeer: boolean;
  rounds: Measurement[];
}

const HEADINGS = [
  'workload',
  'callers',
  'system',
  'sagas/s',
  'range',
  '× peer',
  'p50 ms',
  '× peer',
  'p99 ms',
  '× peer',
].concat(['system µs', 'Postgres', 'Redis', 'service', 'generator', 'other', 'peak MB', 'TLS']);

const LEGEND = `
Medians of the rounds. "× peer" is the figure over the better peer's in the same round: more is better for sagas/s, less for latency.
"system µs" and the five columns after it are CPU time per saga; much "other" means that the machine was busy.
"peak MB" is the system's highest resident memory since its start. "TLS" counts new TLS connections.`;

/** Returns `results` as a Markdown table with a legend. */
export function formatReport(results: Result[]): string {
  const rows = [HEADINGS, ...results.map((result) => buildRow(result, results))];
  const widths = HEADINGS.map((_, columnIndex) => Math.max(...rows.map((cells) => cells[columnIndex]!.length)));
  const formatLine = (cells: string[]) =>
    `| ${cells.map((cell, columnIndex) => cell.padStart(widths[columnIndex]!)).join(' | ')} |`;
  const [headings, ...body] = rows.map(formatLine);
  return [headings, formatLine(widths.map((width) => ':'.padStart(width, '-'))), ...body, LEGEND].join('\n');
}

function buildRow(result: Result, allResults: Result[]): string[] {
  const peers = allResults.filter((candidate) => candidate.isPeer && candidate.benchmarkCase === result.benchmarkCase);
  const formatPeerRatio = (metric: keyof Measurement, selectBest: typeof Math.max) => {
    if (result.isPeer || peers.length === 0) return '';
    const ratios = result.rounds.map(
      (round, roundIndex) => round[metric] / selectBest(...peers.map(({ rounds }) => rounds[roundIndex]![metric])),
    );
    return computePercentile(ratios, 50).toFixed(2);
  };
  const rates = result.rounds.map(({ perSecond }) => Math.round(perSecond));
  const usageMetrics = [
    'systemCpu',
    'postgresCpu',
    'redisCpu',
    'serviceCpu',
    'generatorCpu',
    'otherCpu',
    'peakMegabytes',
    'tlsConnections',
  ] as const;
  return [
    result.benchmarkCase.workload.name,
    formatCallers(result.benchmarkCase),
    result.system,
    computeMetricMedian(result, 'perSecond').toFixed(0),
    `${Math.min(...rates)}–${Math.max(...rates)}`,
    formatPeerRatio('perSecond', Math.max),
    ...(['p50', 'p99'] as const).flatMap((metric) => [
      computeMetricMedian(result, metric).toFixed(2),
      formatPeerRatio(metric, Math.min),
    ]),
    ...usageMetrics.map((metric) => computeMetricMedian(result, metric).toFixed(0)),
  ];
}

export function computeMetricMedian({ rounds }: Result, metric: keyof Measurement): number {
  return computePercentile(
    rounds.map((round) => round[metric]),
    50,
  );
}
