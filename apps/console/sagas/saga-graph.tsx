import { LoaderCircle, TriangleAlert, Undo2 } from 'lucide-react';
import { type ReactNode, useCallback, useMemo } from 'react';
import { formatDuration } from '#client/formatting';
import { Graph } from '../graph/graph.tsx';
import type { Edge } from '../graph/layout.ts';
import { formatLabel } from '../ui/format.ts';
import type { Tone } from '../ui/notice.tsx';
import { StatusIcon, getStatusTone } from '../ui/status.tsx';
import { buildIncomingEdges } from './folding.ts';
import { NODE_SIZE, StepNode } from './step-node.tsx';
import { type StepView, stripItemIndex } from './steps.ts';
import { useFolding } from './use-folding.tsx';

interface SagaGraphProps {
  readonly views: ReadonlyMap<string, StepView>;
  readonly selected: string;
  readonly onSelect: (id: string) => void;
}

export function SagaGraph({ views, selected, onSelect }: SagaGraphProps): ReactNode {
  // Steps are never removed, so the topology changes only when their count does.
  const topology = useMemo(() => ({ ids: [...views.keys()], edges: buildEdges([...views.values()]) }), [views.size]);
  const foldedGraph = useFolding(topology, selected, onSelect);
  const getEdgeTone = useCallback(
    ({ from, to }: Edge): Tone => {
      if (views.get(from)!.undo) return 'undo';
      const { status, attempts } = views.get(to)!.result;
      return attempts > 0 && status !== 'failed' ? getStatusTone(status) : 'plain';
    },
    [views],
  );
  return (
    <Graph
      label="Steps"
      {...foldedGraph}
      nodeSize={NODE_SIZE}
      renderNode={(id) => <SagaStepNode view={views.get(id)!} />}
      getEdgeTone={getEdgeTone}
      selected={selected}
      onSelect={onSelect}
    />
  );
}

/** Builds the dependency edges. The items of a `forEach` step are placed between that step and its dependencies. */
function buildEdges(views: readonly StepView[]): Edge[] {
  const expandedStepIds = new Set(views.flatMap(({ id }) => (id === stripItemIndex(id) ? [] : [stripItemIndex(id)])));
  return views.flatMap(({ id, dependencyIds }) => [
    ...(expandedStepIds.has(id) ? [] : buildIncomingEdges(id, dependencyIds)),
    ...(id === stripItemIndex(id) ? [] : [{ from: id, to: stripItemIndex(id) }]),
  ]);
}

function SagaStepNode({ view }: { view: StepView }): ReactNode {
  const { tone, icon, text, durationMs } = describeStepState(view);
  return (
    <StepNode id={view.id} step={view.requestStep} icon={<StatusIcon status={view.result.status} />} tone={tone}>
      {icon}
      <span className="truncate">{text}</span>
      {durationMs !== undefined && <span className="align-end">{formatDuration(durationMs)}</span>}
    </StepNode>
  );
}

/** Returns the status line of a step's node: from its gap if it has one, else from its undo, else from its action. */
function describeStepState({ requestStep, result, undo, gap, childUndoState }: StepView): {
  tone: Tone;
  icon?: ReactNode;
  text: string;
  durationMs?: number;
} {
  if (gap?.reason === 'blocked') return { tone: 'plain', icon: <Undo2 />, text: 'Undo blocked' };
  if (gap)
    return { tone: 'warn', icon: <TriangleAlert />, text: gap.accepted ? 'Gap accepted' : formatLabel(gap.reason) };
  if (childUndoState === 'gap') return { tone: 'warn', icon: <TriangleAlert />, text: 'Contains a gap' };
  if (undo?.success || (childUndoState === 'undone' && result.success))
    return { tone: 'undo', icon: <Undo2 />, text: 'Undone', durationMs: undo?.durationMs };
  if (undo?.status === 'pending' || undo?.status === 'running' || childUndoState === 'undoing')
    return { tone: 'undo', icon: <LoaderCircle className="spin" />, text: 'Undoing' };
  const { status, attempts, durationMs } = result;
  const isPolling = status === 'waiting' && 'poll' in requestStep;
  const text = status === 'pending' && attempts > 0 ? 'Will retry' : isPolling ? 'Polling' : formatLabel(status);
  return { tone: getStatusTone(status), text, durationMs: attempts > 0 ? durationMs : undefined };
}
