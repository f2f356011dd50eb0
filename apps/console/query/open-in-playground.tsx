import { SquareTerminal } from 'lucide-react';
import type { ReactNode } from 'react';
import { stringifyJson } from '#client';
import { buildUrl } from '../shell/router.ts';
import { LinkButton } from '../ui/button.tsx';

export function OpenInPlayground({ sql, parameters }: { sql: string; parameters?: object }): ReactNode {
  return (
    <LinkButton
      kind="primary"
      icon={SquareTerminal}
      to={buildUrl('query', undefined, { sql, parameters: parameters && stringifyJson(parameters) })}
    >
      Open in the Playground
    </LinkButton>
  );
}
