import type { ReactNode } from 'react';
import type { JsonObject } from '#client';
import { formatCountWithNoun, formatDuration } from '#client/formatting';
import { Checkbox, Field, getFormText } from '../ui/fields.tsx';
import { getFormJson, JsonField } from '../ui/json-field.tsx';

interface SourceOptions {
  readonly rateLimit?: { readonly limit: number; readonly intervalMs: number };
  readonly allowTests?: boolean;
}

const DEFAULT_INTERVAL_MS = 1000;

/** The options that every type of source has get inputs of their own. The driver's options are JSON. */
export function SourceOptionInputs({ options = {} }: { options?: SourceOptions }): ReactNode {
  const { rateLimit, allowTests, ...driverOptions } = options;
  return (
    <>
      <div className="columns fields">
        <Field label="Rate limit" help="The most requests in any interval, over all nodes.">
          <input name="limit" type="number" min={1} placeholder="None" defaultValue={rateLimit?.limit} />
        </Field>
        <Field label="Interval" help="In milliseconds.">
          <input
            name="intervalMs"
            type="number"
            min={1}
            placeholder={`${DEFAULT_INTERVAL_MS}`}
            defaultValue={rateLimit?.intervalMs}
          />
        </Field>
      </div>
      <Checkbox name="allowTests" defaultChecked={allowTests}>
        Saga tests may write to it
      </Checkbox>
      <JsonField
        name="options"
        label="Options"
        value={driverOptions}
        help="JSON. The options depend on the source type, and most types need none."
      />
    </>
  );
}

export function getFormSourceOptions(form: FormData): JsonObject {
  const limit = getFormText(form, 'limit');
  const intervalMs = Number(getFormText(form, 'intervalMs') ?? DEFAULT_INTERVAL_MS);
  const driverOptions = getFormJson(form, 'options') ?? {};
  if (typeof driverOptions !== 'object' || Array.isArray(driverOptions))
    throw new TypeError('The field “Options” must be a JSON object.');
  return {
    ...driverOptions,
    ...(limit && { rateLimit: { limit: Number(limit), intervalMs } }),
    ...(form.has('allowTests') && { allowTests: true }),
  };
}

/** Splits `options` into the items of a `DescriptionList` and the driver's options. */
export function describeSourceOptions({ rateLimit, allowTests, ...driverOptions }: SourceOptions): {
  items: Record<string, ReactNode>;
  driverOptions?: object;
} {
  return {
    items: {
      'Rate limit':
        rateLimit && `${formatCountWithNoun(rateLimit.limit, 'request')} in ${formatDuration(rateLimit.intervalMs)}`,
      'Saga tests': allowTests && 'May write to it',
    },
    driverOptions: Object.keys(driverOptions).length > 0 ? driverOptions : undefined,
  };
}
