import { acceptCompletion, autocompletion, completionKeymap } from '@codemirror/autocomplete';
import { defaultKeymap, history, historyKeymap, insertNewlineKeepIndent, isolateHistory } from '@codemirror/commands';
import { bracketMatching, syntaxHighlighting } from '@codemirror/language';
import { type Diagnostic, lintGutter, setDiagnostics } from '@codemirror/lint';
import { Compartment, type Extension } from '@codemirror/state';
import { EditorView, keymap, lineNumbers, placeholder as createPlaceholder } from '@codemirror/view';
import { classHighlighter } from '@lezer/highlight';
import {
  type ReactNode,
  type Ref,
  useEffect,
  useEffectEvent,
  useImperativeHandle,
  useLayoutEffect,
  useRef,
} from 'react';
import './code.css';

export interface EditorHandle {
  /** Inserts `text` at the cursor, replacing the selection. */
  insert(text: string): void;
}

interface EditorProps {
  readonly label: string;
  readonly value: string;
  readonly onChange: (value: string) => void;
  readonly language: Extension;
  readonly placeholder?: string;
  /** Returns the errors to underline. Called again whenever the function's identity changes. */
  readonly getDiagnostics?: (view: EditorView) => Diagnostic[];
  /** Called on Ctrl+Enter or ⌘+Enter. */
  readonly onRun?: () => void;
  readonly ref?: Ref<EditorHandle>;
}

const languageCompartment = new Compartment();
const nonce = document.querySelector<HTMLMetaElement>('meta[property="csp-nonce"]')?.nonce ?? '';

/**
 * A CodeMirror editor that inserts only what is typed. Tab accepts a completion if one is offered, and otherwise moves
 * the focus out of the editor.
 */
export function Editor({
  label,
  value,
  onChange,
  language,
  placeholder,
  getDiagnostics,
  onRun,
  ref,
}: EditorProps): ReactNode {
  const parent = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(undefined);
  const getCurrentValue = useEffectEvent(() => value);
  const handleChange = useEffectEvent(onChange);
  const handleRun = useEffectEvent(() => {
    onRun?.();
    return true;
  });

  useLayoutEffect(() => {
    const editor = new EditorView({
      parent: parent.current!,
      doc: getCurrentValue(),
      extensions: [
        EditorView.cspNonce.of(nonce),
        EditorView.contentAttributes.of({ 'aria-label': label, tabindex: '0' }),
        EditorView.updateListener.of(({ docChanged, state }) => docChanged && handleChange(state.doc.toString())),
        EditorView.lineWrapping,
        keymap.of([
          { key: 'Mod-Enter', run: () => handleRun() },
          { key: 'Tab', run: acceptCompletion },
          { key: 'Enter', run: insertNewlineKeepIndent },
          ...completionKeymap.filter(({ run }) => run !== acceptCompletion),
          ...defaultKeymap,
          ...historyKeymap,
        ]),
        [lintGutter(), lineNumbers(), history(), bracketMatching()],
        autocompletion({ icons: false, defaultKeymap: false }),
        syntaxHighlighting(classHighlighter),
        placeholder ? createPlaceholder(placeholder) : [],
        languageCompartment.of([]),
      ],
    });
    view.current = editor;
    return () => editor.destroy();
  }, [label, placeholder]);

  useEffect(() => view.current!.dispatch({ effects: languageCompartment.reconfigure(language) }), [language]);
  // A passive effect could run after the next keystroke, and would then restore the text before it.
  useLayoutEffect(() => {
    const { doc } = view.current!.state;
    const changes = { from: 0, to: doc.length, insert: value };
    // A separate undo step, so that one Ctrl+Z restores the replaced text.
    if (doc.toString() !== value) view.current!.dispatch({ changes, annotations: isolateHistory.of('full') });
  }, [value]);
  useEffect(() => {
    const editor = view.current!;
    editor.dispatch(setDiagnostics(editor.state, getDiagnostics?.(editor) ?? []));
  }, [getDiagnostics]);
  useImperativeHandle(ref, () => ({
    insert(text) {
      view.current!.dispatch(view.current!.state.replaceSelection(text));
      view.current!.focus();
    },
  }));

  return <div ref={parent} className="editor" />;
}
