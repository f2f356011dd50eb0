import { ensureSyntaxTree, syntaxTree } from '@codemirror/language';
import type { Diagnostic } from '@codemirror/lint';
import type { EditorState } from '@codemirror/state';
import type { EditorView } from '@codemirror/view';
import type { Problem } from '#client';
import { toConsoleHint } from '../ui/hints.ts';

type Node = ReturnType<typeof syntaxTree>['topNode'];

const PARSE_TIMEOUT_MS = 200;

/**
 * Converts validation issues to editor diagnostics. Each marks the node at its JSON Pointer, or the nearest ancestor
 * that exists in the text.
 */
export function toJsonDiagnostics({ state }: EditorView, issues: Problem['errors']): Diagnostic[] {
  const root = parseDocument(state).firstChild;
  if (!root) return [];
  const findMember = (node: Node, key: string): Node | null | undefined =>
    node.name === 'Array'
      ? listArrayItems(node)[Number(key)]
      : node
          .getChildren('Property')
          .find(({ firstChild }) => state.sliceDoc(firstChild!.from, firstChild!.to) === JSON.stringify(key));
  return issues.map(({ code, pointer, detail, hint }) => {
    let target = root;
    for (const segment of pointer.split('/').slice(1)) {
      const member = findMember(
        target.name === 'Property' ? target.lastChild! : target,
        segment.replaceAll('~1', '/').replaceAll('~0', '~'),
      );
      if (!member) break;
      target = member;
    }
    const to = Math.min(target.to, state.doc.lineAt(target.from).to);
    return {
      from: target.from,
      to,
      severity: 'error',
      message: [detail, toConsoleHint(code, hint)].filter(Boolean).join(' '),
    };
  });
}

/** Marks the first syntax error in the text. */
export function toSyntaxDiagnostics({ state }: EditorView, { message }: SyntaxError): Diagnostic[] {
  const cursor = parseDocument(state).cursor();
  while (cursor.next()) {
    if (!cursor.type.isError) continue;
    const from = Math.max(0, Math.min(cursor.from, state.doc.length - 1));
    return [{ from, to: Math.min(state.doc.length, Math.max(cursor.to, from + 1)), severity: 'error', message }];
  }
  return [];
}

function parseDocument(state: EditorState): Node {
  return (ensureSyntaxTree(state, state.doc.length, PARSE_TIMEOUT_MS) ?? syntaxTree(state)).topNode;
}

function listArrayItems(array: Node): Node[] {
  const values: Node[] = [];
  for (let child = array.firstChild; child; child = child.nextSibling) if (/^\w/.test(child.name)) values.push(child);
  return values;
}
