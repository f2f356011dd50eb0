import type { Completion, CompletionContext, CompletionResult } from '@codemirror/autocomplete';
import { MSSQL, sql, type SQLNamespace } from '@codemirror/lang-sql';
import { syntaxTree } from '@codemirror/language';
import type { Diagnostic } from '@codemirror/lint';
import type { Extension } from '@codemirror/state';
import type { EditorView } from '@codemirror/view';
import { type ReactNode, type Ref, useCallback, useMemo } from 'react';
import { KiwiFabricError } from '#client';
import { type QueryableTable, listQueryableTables, useCatalog } from '../catalog/catalog.ts';
import { Editor, type EditorHandle } from '../code/editor.tsx';
import { toConsoleHint } from '../ui/hints.ts';
import { quoteName } from './sql-text.ts';

interface SqlEditorProps {
  readonly value: string;
  readonly onChange: (value: string) => void;
  /** Underlined in the text, if it has a line and column. */
  readonly error?: Error | null;
  readonly onRun?: () => void;
  readonly ref?: Ref<EditorHandle>;
}

export function SqlEditor({ error, ...rest }: SqlEditorProps): ReactNode {
  const tables = useCatalog(listQueryableTables).data;
  const language = useMemo(() => createSqlLanguage(tables ?? []), [tables]);
  const getDiagnostics = useCallback((view: EditorView) => toSqlDiagnostics(view, error), [error]);
  return (
    <Editor
      label="SQL"
      placeholder="SELECT TOP 100 * FROM …"
      language={language}
      getDiagnostics={getDiagnostics}
      {...rest}
    />
  );
}

function createSqlLanguage(tables: readonly QueryableTable[]): Extension {
  const listColumnCompletions = ({ columns }: QueryableTable): Completion[] =>
    columns.map(({ name, type }) => ({ label: name, apply: quoteName(name), detail: type, boost: 2 }));
  const entries = tables.map((table) => [
    table.name.replaceAll('.', '\\.'),
    {
      self: { label: table.name, apply: quoteName(table.name), detail: table.group, boost: 1 },
      children: listColumnCompletions(table),
    },
  ]);
  // @codemirror/lang-sql completes only qualified columns, so this completes those of every table named in the text.
  const completeUnqualifiedColumns = (context: CompletionContext): CompletionResult | null => {
    const word = context.matchBefore(/[\w.@[]+/);
    const isCode = !/String|Comment/.test(syntaxTree(context.state).resolveInner(context.pos, -1).name);
    if (!isCode || (word ? /^\d|\W/.test(word.text) : !context.explicit)) return null;
    const identifiers = new Set(
      context.state.doc
        .toString()
        .toLowerCase()
        .split(/[^\p{L}\p{N}_]+/u),
    );
    const options = tables.filter(({ name }) => identifiers.has(name.toLowerCase())).flatMap(listColumnCompletions);
    return { from: word?.from ?? context.pos, options, validFor: /^\w*$/ };
  };
  return [
    sql({ dialect: MSSQL, upperCaseKeywords: true, schema: Object.fromEntries(entries) as SQLNamespace }),
    MSSQL.language.data.of({ autocomplete: completeUnqualifiedColumns }),
  ];
}

function toSqlDiagnostics({ state }: EditorView, error: Error | null | undefined): Diagnostic[] {
  if (!(error instanceof KiwiFabricError) || error.line === undefined || error.virtualTable) return [];
  const line = state.doc.line(Math.min(error.line, state.doc.lines));
  const from = Math.min(line.from + (error.column ?? 1) - 1, line.to);
  const [token = ''] = /^(\[[^\]]*\]|[\p{L}\p{N}_@.]+|.)/u.exec(state.sliceDoc(from, line.to)) ?? [];
  return [
    {
      from,
      to: from + token.length,
      severity: 'error',
      message: [error.message, toConsoleHint(error.code, error.hint)].filter(Boolean).join(' '),
    },
  ];
}
