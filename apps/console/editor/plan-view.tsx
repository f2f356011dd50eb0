import { CircleCheck, Layers } from 'lucide-react';
import { type ReactNode, useMemo, useState } from 'react';
import type { Plan, SagaRequest } from '#client';
import { Graph } from '../graph/graph.tsx';
import { buildIncomingEdges, listEnclosingSubsagas } from '../sagas/folding.ts';
import { NODE_SIZE, OperationIcon, StepNode } from '../sagas/step-node.tsx';
import { describePlannedStep, indexRequestSteps, isSubsaga } from '../sagas/steps.ts';
import { useFolding } from '../sagas/use-folding.tsx';
import { formatLabel } from '../ui/format.ts';
import { VirtualList } from '../ui/virtual-list.tsx';
import { Badge } from '../ui/notice.tsx';
import { Card, DescriptionList } from '../ui/page.tsx';

export function PlanView({ request, plan }: { request: SagaRequest; plan: Plan }): ReactNode {
  const [selectedStepId, setSelectedStepId] = useState<string>();
  const { plannedSteps, requestSteps, possibleGapStepIds, topology } = useMemo(
    () => ({
      topology: {
        ids: plan.steps.map(({ id }) => id),
        edges: plan.steps.flatMap(({ id, dependsOn }) => buildIncomingEdges(id, dependsOn)),
      },
      plannedSteps: new Map(plan.steps.map((step) => [step.id, step])),
      requestSteps: indexRequestSteps(request.steps ?? []),
      possibleGapStepIds: new Set(
        plan.possibleGaps.flatMap(({ stepId }) => [stepId, ...listEnclosingSubsagas(stepId)]),
      ),
    }),
    [request, plan],
  );
  const renderNode = (id: string): ReactNode => (
    <StepNode
      id={id}
      step={requestSteps.get(id)}
      icon={
        isSubsaga(plannedSteps.get(id)!) ? <Layers className="muted" /> : <OperationIcon step={requestSteps.get(id)} />
      }
      tone={possibleGapStepIds.has(id) ? 'warn' : 'good'}
    >
      {possibleGapStepIds.has(id) ? 'May leave a gap' : describePlannedStep(plannedSteps.get(id)!).Guarantee}
    </StepNode>
  );
  const step = plannedSteps.get(selectedStepId ?? '') ?? plan.steps[0]!;
  const foldedGraph = useFolding(topology, step.id, setSelectedStepId);
  return (
    <>
      <Card title="Plan">
        <Graph
          label="Planned steps"
          {...foldedGraph}
          nodeSize={NODE_SIZE}
          renderNode={renderNode}
          selected={step.id}
          onSelect={setSelectedStepId}
        />
        <div className="card-foot">
          <DescriptionList
            items={{
              Step: step.id,
              ...describePlannedStep(step),
            }}
          />
        </div>
      </Card>
      <Card title="Possible gaps">
        {plan.possibleGaps.length === 0 ? (
          <p className="padded possible-gap">
            <CircleCheck className="toned" data-tone="good" />
            <span className="muted">
              The plan has no possible gaps. Any undo can still fail, or conflict with another write.
            </span>
          </p>
        ) : (
          <VirtualList
            label="List of possible gaps"
            rows={plan.possibleGaps}
            rowHeight={64}
            renderRow={({ stepId, reason, message }) => (
              <div className="possible-gap">
                <div>
                  <strong>{stepId}</strong>
                  <p className="muted">{message}</p>
                </div>
                <span className="align-end">
                  <Badge tone="warn">{formatLabel(reason)}</Badge>
                </span>
              </div>
            )}
          />
        )}
      </Card>
    </>
  );
}
