import { FoldHorizontal, UnfoldHorizontal } from 'lucide-react';
import { type ReactNode, useMemo, useState } from 'react';
import { Button } from '../ui/button.tsx';
import { foldSubsagas, listEnclosingSubsagas, type Topology } from './folding.ts';

/**
 * Returns the props of a `Graph` whose subsagas are folded, apart from those that contain `selected` and those that the
 * user has unfolded. `tools` has the button that folds or unfolds the selected subsaga.
 */
export function useFolding(
  topology: Topology,
  selected: string,
  onSelect: (id: string) => void,
): Topology & { tools: ReactNode } {
  const [unfoldedByUser, setUnfoldedByUser] = useState<readonly string[]>([]);
  const subsagaIds = useMemo(() => new Set(topology.ids.flatMap(listEnclosingSubsagas)), [topology]);
  const enclosingIds = listEnclosingSubsagas(selected);
  const unfoldedIds = new Set([...unfoldedByUser, ...enclosingIds]);
  const visibleTopology = useMemo(
    () => (subsagaIds.size === 0 ? topology : foldSubsagas(topology, unfoldedIds)),
    [topology, [...unfoldedIds].join('\n')],
  );
  const targetId = subsagaIds.has(selected) ? selected : enclosingIds.at(-1);
  if (targetId === undefined) return { ...visibleTopology, tools: undefined };
  const isUnfolded = unfoldedIds.has(targetId);
  const toggleFolding = (): void => {
    setUnfoldedByUser(isUnfolded ? [...unfoldedIds].filter((id) => id !== targetId) : [...unfoldedIds, targetId]);
    onSelect(targetId);
  };
  const tools = (
    <Button kind="quiet" icon={isUnfolded ? FoldHorizontal : UnfoldHorizontal} onClick={toggleFolding}>
      {isUnfolded ? 'Fold' : 'Unfold'} {targetId}
    </Button>
  );
  return { ...visibleTopology, tools };
}
