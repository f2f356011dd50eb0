import { CircleAlert, CircleCheck, Info, type LucideIcon, TriangleAlert } from 'lucide-react';
import type { ComponentProps, ReactNode } from 'react';

/** A semantic color, defined in styles/tokens.css. */
export type Tone = 'plain' | 'good' | 'bad' | 'warn' | 'busy' | 'undo';

const ICON_BY_TONE: Partial<Record<Tone, LucideIcon>> = { good: CircleCheck, bad: CircleAlert, warn: TriangleAlert };

export function Notice({ tone, children, ...rest }: ComponentProps<'div'> & { tone: Tone }): ReactNode {
  const Icon = ICON_BY_TONE[tone] ?? Info;
  return (
    <div className="notice" data-tone={tone} {...rest}>
      <Icon />
      <div>{children}</div>
    </div>
  );
}

export function Badge({ tone = 'plain', children }: { tone?: Tone; children: ReactNode }): ReactNode {
  return (
    <span className="badge" data-tone={tone}>
      {children}
    </span>
  );
}

interface EmptyStateProps {
  readonly icon: LucideIcon;
  readonly title: string;
  readonly action?: ReactNode;
  readonly children?: ReactNode;
}

export function EmptyState({ icon: Icon, title, action, children }: EmptyStateProps): ReactNode {
  return (
    <div className="empty">
      <Icon />
      <strong>{title}</strong>
      {children && <p>{children}</p>}
      {action}
    </div>
  );
}
