import {
  Ban,
  CircleCheck,
  CircleDashed,
  CircleHelp,
  CircleX,
  Clock,
  LoaderCircle,
  type LucideIcon,
  SkipForward,
  TriangleAlert,
  Undo2,
} from 'lucide-react';
import type { ReactNode } from 'react';
import { formatLabel } from './format.ts';
import { Badge, type Tone } from './notice.tsx';

/** The tone and icon for each status of a saga, step or query. The icon conveys the status without relying on color. */
const STATUS_STYLES: Record<string, [Tone, LucideIcon]> = {
  pending: ['plain', CircleDashed],
  running: ['busy', LoaderCircle],
  waiting: ['busy', Clock],
  succeeded: ['good', CircleCheck],
  failed: ['bad', CircleX],
  unknown: ['warn', CircleHelp],
  skipped: ['plain', SkipForward],
  cancelled: ['plain', Ban],
  compensating: ['undo', LoaderCircle],
  compensated: ['undo', Undo2],
  compensated_with_gaps: ['warn', Undo2],
  needs_attention: ['bad', TriangleAlert],
};

export function getStatusTone(status: string): Tone {
  return STATUS_STYLES[status]?.[0] ?? 'plain';
}

export function StatusIcon({ status }: { status: string }): ReactNode {
  const Icon = STATUS_STYLES[status]?.[1] ?? CircleDashed;
  return <Icon className={Icon === LoaderCircle ? 'toned spin' : 'toned'} data-tone={getStatusTone(status)} />;
}

export function StatusBadge({ status }: { status: string }): ReactNode {
  return (
    <Badge tone={getStatusTone(status)}>
      <StatusIcon status={status} />
      {formatLabel(status)}
    </Badge>
  );
}
