import { FlaskConical } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { formatRowDifference, formatRunName, type SagaRequest, type SagaTest, type SagaTestResult } from '#client';
import { formatCountWithNoun } from '#client/formatting';
import { buildUrl, Link } from '../shell/router.ts';
import { api } from '../shell/session.ts';
import { Button } from '../ui/button.tsx';
import { FormButton } from '../ui/dialog.tsx';
import { Field, getFormText } from '../ui/fields.tsx';
import { getFormJson, JsonField } from '../ui/json-field.tsx';
import { Badge } from '../ui/notice.tsx';
import { Card } from '../ui/page.tsx';

interface TestButtonProps {
  readonly getRequest: () => SagaRequest;
  readonly onResult: (result: SagaTestResult) => void;
}

export function TestButton({ getRequest, onResult }: TestButtonProps): ReactNode {
  const [options, setOptions] = useState<Omit<SagaTest, 'saga'>>({});
  const testSaga = async (form: FormData): Promise<void> => {
    const stubs = getFormJson(form, 'stubs') as SagaTest['stubs'];
    const ignore = getFormText(form, 'ignore')
      ?.split(',')
      .map((name) => name.trim())
      .filter(Boolean);
    setOptions({ stubs, ignore });
    onResult(await api.testSaga({ saga: getRequest(), stubs, ignore }));
  };
  return (
    <FormButton
      button={<Button icon={FlaskConical}>Test</Button>}
      title="Test the compensations"
      submitLabel="Run the test"
      onSubmit={testSaga}
    >
      <p className="muted">
        The saga runs once for each step, with that step made to fail, and its databases are compared before and after.
        It makes real writes, so each source needs the option <code>allowTests</code>.
      </p>
      <JsonField
        name="stubs"
        label="Stubs"
        help="The output that a step gets in place of its action, by step id."
        value={options.stubs}
        placeholder='{ "charge": { "status": 201, "body": { "id": "ch_1" } } }'
      />
      <Field label="Ignore" help="Tables and columns that are not compared, separated by commas.">
        <input name="ignore" defaultValue={options.ignore?.join(', ')} placeholder="audit_log, orders.updated_at" />
      </Field>
    </FormButton>
  );
}

export function TestResult({ passed, runs, uncomparedStepIds }: SagaTestResult): ReactNode {
  const failedCount = runs.filter((run) => !run.passed).length;
  const summary = `${passed ? 'Passed' : `Failed: ${failedCount} of`} ${formatCountWithNoun(runs.length, 'run')}`;
  return (
    <Card title="Test" actions={<Badge tone={passed ? 'good' : 'bad'}>{summary}</Badge>}>
      <ul aria-label="Test runs">
        {runs.map((run) => (
          <li key={run.sagaId}>
            <div className="possible-gap">
              <div>
                <Link to={buildUrl('sagas', run.sagaId)}>{formatRunName(run)}</Link>
                {run.errorMessage && <p className="muted">{run.errorMessage}</p>}
                {run.differences.map((difference, index) => (
                  <p key={index} className="mono">
                    {formatRowDifference(difference)}
                  </p>
                ))}
              </div>
              <span className="align-end">
                <Badge tone={run.passed ? 'good' : 'bad'}>{run.passed ? 'Restored' : 'Failed'}</Badge>
              </span>
            </div>
          </li>
        ))}
      </ul>
      {uncomparedStepIds.length > 0 && (
        <p className="card-foot muted">
          Not compared (stubbed, on a service, or never applied): {uncomparedStepIds.join(', ')}
        </p>
      )}
    </Card>
  );
}
