import { Variable } from 'lucide-react';
import type { ReactNode } from 'react';
import { type Definition, type JsonObject, KiwiFabricError } from '#client';
import { getFormParameters, ParameterInputs } from '../definitions/parameter-inputs.tsx';
import { getParameterSchema } from '../definitions/references.ts';
import { Button } from '../ui/button.tsx';
import { FormButton } from '../ui/dialog.tsx';
import { EmptyState } from '../ui/notice.tsx';
import { Card } from '../ui/page.tsx';

interface ParameterPromptProps {
  readonly definition: Definition;
  readonly values?: JsonObject;
  readonly onSubmit: (parameters: JsonObject | undefined) => void;
}

/** Whether planning failed only because parameters have no values, which a definition does not need until it runs. */
export function lacksParameters(planError: Error | null): boolean {
  return (
    planError instanceof KiwiFabricError &&
    planError.errors.length > 0 &&
    planError.errors.every(({ code, detail }) => code === 'UNKNOWN_PARAMETER' || detail.includes("saga's parameters"))
  );
}

export function ParameterPrompt({ definition, values, onSubmit }: ParameterPromptProps): ReactNode {
  const schema = getParameterSchema(definition);
  const button = (
    <FormButton
      title="Parameters"
      submitLabel="Insert"
      onSubmit={async (form) => onSubmit(getFormParameters(form, schema))}
      button={<Button>Enter parameters</Button>}
    >
      <ParameterInputs schema={schema} initialValues={values} />
    </FormButton>
  );
  return (
    <Card title="Plan">
      <EmptyState icon={Variable} title="The plan needs values for the parameters" action={button}>
        You can save a version without them, unless it has a schedule.
      </EmptyState>
    </Card>
  );
}
