import { getGapReasons } from '../../support/api.ts';
import { buildRejectedStep } from '../../support/steps.ts';
import { runSteps } from './environment.ts';

it('reports a gap for raw SQL without a compensation only if it wrote', async () => {
  const buildRawSqlStep = (id: string, actionSql: string) => ({
    id,
    operation: 'rawsql',
    dataSource: 'shop',
    actionSql,
  });

  const readOnlyResult = await runSteps(buildRawSqlStep('read', 'SELECT 1'), buildRejectedStep('read'));
  const writeResult = await runSteps(
    buildRawSqlStep('write', 'WITH added AS (INSERT INTO lines VALUES (1)) SELECT 1'),
    buildRejectedStep('write'),
  );

  expect(readOnlyResult).toMatchObject({ status: 'compensated', gaps: [] });
  expect(getGapReasons(writeResult)).toEqual({ write: 'no_compensation' });
});
