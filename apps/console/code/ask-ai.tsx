import { Sparkles } from 'lucide-react';
import type { ReactNode } from 'react';
import { Button } from '../ui/button.tsx';
import { FormButton } from '../ui/dialog.tsx';
import { Field, getFormText } from '../ui/fields.tsx';
import { Notice } from '../ui/notice.tsx';

interface AskAiProps {
  readonly question: string;
  readonly example: string;
  readonly onAsk: (prompt: string, signal: AbortSignal) => Promise<void>;
}

export function AskAi({ question, example, onAsk }: AskAiProps): ReactNode {
  return (
    <FormButton
      title="Ask Fabric AI"
      submitLabel="Ask"
      isAbortable
      onSubmit={(form, signal) => onAsk(getFormText(form, 'prompt')!, signal)}
      button={<Button icon={Sparkles}>Ask Fabric AI</Button>}
    >
      <Field
        label={question}
        help="The model gets this text and the catalog’s schema, and no rows. Its response is validated and inserted into the editor. Nothing runs until you run it."
      >
        <textarea name="prompt" rows={4} required placeholder={example} />
      </Field>
    </FormButton>
  );
}

export function Explanation({ text }: { text?: string }): ReactNode {
  if (!text) return undefined;
  return (
    <Notice tone="undo" role="status">
      <strong>Fabric AI:</strong> {text}
    </Notice>
  );
}
