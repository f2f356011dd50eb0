import { formatRowDifference, formatRunName, type SagaTestResult, type SagaTestRun } from '#client';
import { formatCountWithNoun } from '#client/formatting';
import type { Output } from './output.ts';
import { escapeLine } from './text.ts';

export function printSagaTest(out: Output, { passed, runs, uncomparedStepIds }: SagaTestResult): void {
  for (const run of runs) {
    out.printLine(run.passed ? ['green', '✓'] : ['red', '✗'], ' ', ['bold', formatRunName(run)], `: ${run.status}`);
    for (const line of listRunDetails(run)) out.printLine(`    ${line}`);
  }
  out.printLine();
  const runCount = formatCountWithNoun(runs.length, 'run');
  const failedCount = runs.filter((run) => !run.passed).length;
  out.printLine(
    passed ? ['green', `Passed: ${runCount} restored the data.`] : ['red', `Failed: ${failedCount} of ${runCount}.`],
  );
  if (uncomparedStepIds.length > 0)
    out.printLine(['dim', `Not compared (stubbed, on a service, or never applied): ${uncomparedStepIds.join(', ')}`]);
}

/** Returns a JUnit XML report with one test case for each run. */
export function formatJunitReport(suiteName: string, { runs }: SagaTestResult): string {
  const name = escapeXml(suiteName);
  const testCases = runs.map((run) => {
    const details = [...listRunDetails(run), `Saga: ${run.sagaId}`].map(escapeXml).join('\n');
    const failure = run.passed ? '' : `<failure message="${escapeXml(run.errorMessage!)}">${details}</failure>`;
    return `    <testcase classname="${name}" name="${escapeXml(formatRunName(run))}">${failure}</testcase>`;
  });
  const counts = `tests="${runs.length}" failures="${runs.filter(({ passed }) => !passed).length}"`;
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites ${counts}>`,
    `  <testsuite name="${name}" ${counts}>`,
    ...testCases,
    '  </testsuite>',
    '</testsuites>\n',
  ].join('\n');
}

function listRunDetails({ errorMessage, gaps, differences }: SagaTestRun): string[] {
  return [
    ...(errorMessage === undefined ? [] : [errorMessage]),
    ...differences.map(formatRowDifference),
    ...gaps.map(({ stepId, reason, message }) => `Gap at ${stepId} (${reason}): ${message}`),
  ];
}

/** XML cannot contain most control characters, U+FFFE or U+FFFF, even as character references. */
function escapeXml(text: string): string {
  return escapeLine(text)
    .replaceAll(/[\ufffe\uffff]/g, '\ufffd')
    .replaceAll(/[<>&"]/g, (character) => `&#${character.charCodeAt(0)};`);
}
