import { Save } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { Definition, DefinitionBody, SagaRequest } from '#client';
import { Differences } from '../code/differences.tsx';
import { navigate, buildUrl } from '../shell/router.ts';
import { api, hasScope } from '../shell/session.ts';
import { Button } from '../ui/button.tsx';
import { FormDialog } from '../ui/dialog.tsx';
import { hasErrorCode } from '../ui/errors.ts';
import { Checkbox, Field, getFormText } from '../ui/fields.tsx';
import { getFormJson, JsonField } from '../ui/json-field.tsx';
import { pickSagaSettings } from './saga-settings.ts';
import { getFormTrigger, TriggerInputs } from './trigger-inputs.tsx';

interface SaveDefinitionProps {
  readonly getRequest: () => SagaRequest;
  readonly editedDefinition?: Definition;
  /** The `etag` of the latest version of `editedDefinition` when the edit began. */
  readonly baseEtag: string;
  readonly onSaved: () => void;
}

export function SaveDefinition(props: SaveDefinitionProps): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const title = props.editedDefinition ? 'Save a new version' : 'Save as a definition';
  return (
    <>
      <Button icon={Save} onClick={() => setOpen(true)}>
        {title}
      </Button>
      {isOpen && <SaveDialog {...props} title={title} onClose={() => setOpen(false)} />}
    </>
  );
}

function SaveDialog(props: SaveDefinitionProps & { title: string; onClose: () => void }): ReactNode {
  const { getRequest, editedDefinition, baseEtag, onSaved, title, onClose } = props;
  const [conflict, setConflict] = useState<{ latest: Definition; body: DefinitionBody }>();
  const saveVersion = async ({ name, version }: Definition, body: DefinitionBody): Promise<void> => {
    try {
      await api.saveDefinition(name, body, { ifMatch: conflict?.latest.etag ?? baseEtag, fromVersion: version });
    } catch (error) {
      if (!hasErrorCode(error, 'PRECONDITION_FAILED')) throw error;
      const latest = await api.getDefinition(name);
      setConflict({ latest, body });
      throw new Error(
        `Nothing was saved, because “${latest.createdBy}” saved version ${latest.version} after you began to edit.`,
        { cause: error },
      );
    }
  };
  const saveDefinition = async (form: FormData): Promise<void> => {
    const name = getFormText(form, 'name')!;
    const body = buildDefinitionBody(getRequest(), form, editedDefinition);
    await (name === editedDefinition?.name ? saveVersion(editedDefinition, body) : createDefinition(name, body));
    onSaved();
    navigate(buildUrl('definitions', name));
  };
  return (
    <FormDialog
      title={title}
      submitLabel={conflict ? `Replace version ${conflict.latest.version}` : 'Save'}
      isDestructive={conflict !== undefined}
      onSubmit={saveDefinition}
      onClose={onClose}
    >
      <Field label="Name" help="It runs with the grants of your key, whichever key starts it.">
        <input name="name" required defaultValue={editedDefinition?.name} />
      </Field>
      <Field label="Description">
        <input name="description" defaultValue={editedDefinition?.description} />
      </Field>
      <JsonField
        name="parameterSchema"
        label="Parameter schema"
        help="A JSON Schema, or none. It validates the parameters of each run, and defines the Run form."
        value={editedDefinition?.parameterSchema}
      />
      <div className="columns fields">
        <Field label="Schedule" help="A cron expression, or none. Each scheduled run gets the editor’s parameters.">
          <input name="cron" className="mono" placeholder="0 3 * * *" defaultValue={editedDefinition?.schedule?.cron} />
        </Field>
        <Field label="Time zone" help="Such as Europe/Berlin.">
          <input name="timeZone" placeholder="UTC" defaultValue={editedDefinition?.schedule?.timeZone} />
        </Field>
      </div>
      <Checkbox name="skipsOverlap" defaultChecked={editedDefinition?.schedule?.overlap === 'skip'}>
        Skip a scheduled run while the previous one is unfinished
      </Checkbox>
      <TriggerInputs trigger={editedDefinition?.trigger} />
      {hasScope('admin') && editedDefinition?.ownerTeam === undefined && (
        <Field label="Team" help="The team of the sagas that the schedule or the trigger starts.">
          <input name="team" defaultValue={editedDefinition?.team} />
        </Field>
      )}
      {conflict && (
        <Differences
          saved={listComparedFields(conflict.latest, conflict.body)}
          edited={listComparedFields(conflict.body, conflict.body)}
        />
      )}
    </FormDialog>
  );
}

async function createDefinition(name: string, body: DefinitionBody): Promise<void> {
  // Saving under another definition's name would add a version to that definition and replace its schedule.
  if ((await api.listDefinitions()).some((other) => other.name === name))
    throw new Error(`There is already a definition “${name}”. Edit it from its own page, or choose another name.`);
  await api.saveDefinition(name, body);
}

function buildDefinitionBody(request: SagaRequest, form: FormData, editedDefinition?: Definition): DefinitionBody {
  const { steps, output, parameters } = request;
  const cron = getFormText(form, 'cron');
  const scheduleOptions = {
    timeZone: getFormText(form, 'timeZone'),
    paused: editedDefinition?.schedule?.paused,
    overlap: form.has('skipsOverlap') ? ('skip' as const) : undefined,
  };
  return {
    description: getFormText(form, 'description'),
    team: form.has('team') ? getFormText(form, 'team') : editedDefinition?.team,
    parameterSchema: getFormJson(form, 'parameterSchema'),
    steps,
    output,
    schedule: cron === undefined ? undefined : { cron, ...scheduleOptions, parameters },
    trigger: getFormTrigger(form, editedDefinition?.trigger),
    ...pickSagaSettings(request),
  };
}

/** Returns the fields of `definition` that `savedBody` would replace, with each step as a field of its own. */
function listComparedFields(
  { steps, ...settings }: DefinitionBody,
  savedBody: DefinitionBody,
): Record<string, unknown> {
  return Object.fromEntries([
    ...Object.entries(settings).filter(([name]) => name in savedBody),
    ...steps.map((step) => [`step ${step.id}`, step]),
  ]) as Record<string, unknown>;
}
