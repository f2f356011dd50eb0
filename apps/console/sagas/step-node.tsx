import { Database } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Step } from '#client';
import type { Tone } from '../ui/notice.tsx';
import { getOperationIcon, summarizeStep } from './operations.ts';
import { stripItemIndex } from './steps.ts';

export const NODE_SIZE = { width: 164, height: 76 };

interface StepNodeProps {
  readonly id: string;
  /** Absent in the plan of a request that refers to a saved definition. */
  readonly step?: Step;
  readonly icon: ReactNode;
  readonly tone: Tone;
  /** The node's footer. */
  readonly children: ReactNode;
}

export function StepNode({ id, step, icon, tone, children }: StepNodeProps): ReactNode {
  const summary = step ? summarizeStep(step) : '';
  return (
    <span className="node" data-tone={tone} title={`${id}\n${summary}`}>
      <span className="node-body">
        {icon}
        <strong className="truncate">{id}</strong>
        <span className="truncate muted">{summary}</span>
      </span>
      <span className="node-foot">{children}</span>
      {step && id === stripItemIndex(id) && <span className="node-tag">{listFlowModifiers(step).join(' · ')}</span>}
    </span>
  );
}

export function OperationIcon({ step }: { step?: Step }): ReactNode {
  const Icon = step ? getOperationIcon(step) : Database;
  return <Icon className="muted" />;
}

export function listFlowModifiers(step: Step): string[] {
  const { pivot, optional, when, forEach } = step;
  const poll = 'poll' in step && step.poll;
  return Object.entries({ pivot, optional, when, forEach, poll }).flatMap(([name, value]) => (value ? [name] : []));
}
