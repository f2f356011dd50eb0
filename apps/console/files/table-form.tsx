import { type ReactNode, useState } from 'react';
import { type StoredFile, tableNameFor } from '#client';
import type { Catalog } from '../catalog/catalog.ts';
import { refreshQueries } from '../shell/session.ts';
import { Button } from '../ui/button.tsx';
import { ErrorAlert } from '../ui/error-alert.tsx';
import { Checkbox, Field, Form, getFormText } from '../ui/fields.tsx';
import { Card } from '../ui/page.tsx';
import { showToast } from '../ui/toasts.tsx';
import { useAction } from '../ui/use-action.ts';
import { findRegistrationFailure } from './registration-failures.ts';
import { addTable, findUnusedName, listFileTables } from './tables.ts';

const DELIMITED_FORMATS = ['Csv', 'Tsv'];
const TABULAR_FORMATS = [...DELIMITED_FORMATS, 'Excel'];

/**
 * The options for parsing a file. Each field is labelled with the option's name, which the server's error messages use.
 */
const READ_OPTIONS = [
  { name: 'sheet', formats: ['Excel'], help: 'A sheet’s name' },
  { name: 'encoding', formats: [...DELIMITED_FORMATS, 'Json'], help: 'Such as windows-1252' },
  { name: 'delimiter', formats: DELIMITED_FORMATS, help: 'One character' },
  { name: 'quoting', formats: DELIMITED_FORMATS, help: 'double, backslash or none' },
  { name: 'headerRow', formats: TABULAR_FORMATS, help: 'From 1, or 0 for none', isNumber: true },
  { name: 'skipAfterHeader', formats: TABULAR_FORMATS, help: 'Rows of units', isNumber: true },
  { name: 'skipAtEnd', formats: TABULAR_FORMATS, help: 'Rows of totals or notes', isNumber: true },
  { name: 'dateFormat', formats: [...TABULAR_FORMATS, 'Json'], help: 'Such as dd/MM/yyyy' },
  { name: 'decimalSeparator', formats: TABULAR_FORMATS, help: 'A point or a comma' },
  { name: 'rowsPath', formats: ['Json'], help: 'Such as result.items' },
];

export function TableForm({
  file,
  catalog,
  onAdded,
}: {
  file: StoredFile;
  catalog: Catalog;
  onAdded: () => void;
}): ReactNode {
  const [failure] = useState(() => findRegistrationFailure(file));
  const tables = listFileTables(file, catalog);
  const sheets = failure?.sheets ?? tables[0]?.workbook?.sheets;
  const options = READ_OPTIONS.filter(
    ({ name, formats }) => formats.includes(file.format) && !(sheets && name === 'sheet'),
  );
  const addAction = useAction(async (form: FormData) => {
    const readOptions = Object.fromEntries(
      options.flatMap(({ name, isNumber }) => {
        const text = getFormText(form, name);
        return text === undefined ? [] : [[name, isNumber ? Number(text) : text] as const];
      }),
    );
    const selectedSheets = sheets ? (form.getAll('sheets') as string[]) : [undefined];
    if (selectedSheets.length === 0) throw new Error('No sheet is selected.');
    const baseName = getFormText(form, 'tableName')!;
    for (const sheet of selectedSheets) {
      const name = selectedSheets.length > 1 ? tableNameFor(`${baseName} ${sheet}.xlsx`) : baseName;
      const { tableName } = await addTable(file, name, sheet === undefined ? readOptions : { ...readOptions, sheet });
      showToast(`The table ${tableName} is ready.`);
    }
    await refreshQueries();
    onAdded();
  });
  const hasSubmitted = addAction.isPending || addAction.error !== null;
  return (
    <Card title="Register as a table">
      <Form onSubmit={addAction.start}>
        <div className="stack padded">
          <ErrorAlert error={addAction.error} takesFocus />
          {failure && !failure.sheets && !hasSubmitted && <ErrorAlert error={new Error(failure.message)} />}
          {sheets && (
            <fieldset>
              <legend className="label">Sheets. Each becomes a table.</legend>
              {sheets.map((sheet) => (
                <Checkbox key={sheet} name="sheets" value={sheet} defaultChecked={tables.length === 0}>
                  {sheet}
                </Checkbox>
              ))}
            </fieldset>
          )}
          <div className="columns fields">
            <Field
              label="Table name"
              help={sheets ? 'With several sheets, each sheet’s name is appended' : 'The name that queries use'}
            >
              <input name="tableName" required defaultValue={findUnusedName(file, catalog)} />
            </Field>
            {options.map(({ name, help, isNumber }) => (
              <Field key={name} label={name} help={help}>
                <input name={name} type={isNumber ? 'number' : 'text'} min={0} />
              </Field>
            ))}
          </div>
        </div>
        <div className="card-foot">
          <Button type="submit" kind="primary" isBusy={addAction.isPending}>
            Read the file
          </Button>
          {options.length > 0 && <span className="muted">Set an option only if an error message names it.</span>}
        </div>
      </Form>
    </Card>
  );
}
