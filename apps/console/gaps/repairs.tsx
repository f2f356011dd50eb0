import type { ReactNode } from 'react';
import type { OpenGap } from '#client';
import { formatCountWithNoun } from '#client/formatting';
import { Button } from '../ui/button.tsx';
import { FormButton } from '../ui/dialog.tsx';
import { Field, getFormText } from '../ui/fields.tsx';
import { JsonField, getFormJson } from '../ui/json-field.tsx';
import { repairGaps } from './repair-gaps.ts';

type Action = OpenGap['actions'][number];

const REPAIR_ACTION_TEXTS: Record<Action, { label: string; effect: string }> = {
  retry: {
    label: 'Retry',
    effect: 'The failed operation is tried again, with a full retry budget. Fix the cause first.',
  },
  force: {
    label: 'Force undo',
    effect:
      'The rows are read again. If they are as shown, the undo overwrites the concurrent changes, which are lost. Constraints still apply.',
  },
  applied: {
    label: 'It was applied',
    effect: 'You have checked that the step took effect. If the saga is being undone, so is this step.',
  },
  not_applied: {
    label: 'It was not applied',
    effect: 'You have checked that the step had no effect, and that it can no longer have one.',
  },
  accept: {
    label: 'Accept',
    effect: 'The data stays as it is, and the saga continues. The gap remains in its result, marked as accepted.',
  },
};

/** Renders a button for each repair action that all of `gaps` allow. */
export function RepairButtons({ gaps }: { gaps: readonly OpenGap[] }): ReactNode {
  const commonActions = gaps[0]!.actions.filter((action) => gaps.every(({ actions }) => actions.includes(action)));
  if (commonActions.length === 0) return <span className="muted">These gaps have no action in common.</span>;
  return commonActions.map((action) => {
    const { label, effect } = REPAIR_ACTION_TEXTS[action];
    return (
      <FormButton
        key={action}
        title={`${label}: ${gaps.length === 1 ? gaps[0]!.stepId : formatCountWithNoun(gaps.length, 'gap')}`}
        submitLabel={label}
        isDestructive={action === 'force'}
        onSubmit={(form) =>
          repairGaps(gaps, { action, note: getFormText(form, 'note'), output: getFormJson(form, 'output') })
        }
        button={<Button>{label}</Button>}
      >
        <p>{effect}</p>
        {action === 'applied' && gaps.length === 1 && (
          <JsonField
            name="output"
            label="Output"
            help="The fields of the step’s output that its undo references."
            placeholder={'{ "body": { "id": "ch_1" } }'}
          />
        )}
        <Field label="Note" help="The note is stored in the saga’s history, with the name of your key.">
          <input name="note" />
        </Field>
      </FormButton>
    );
  });
}
